"""The paragraph to paste into a paper. Each sentence is built from what was really done."""

import math
from typing import Any

from softmargin import __version__
from softmargin._auto.models import AUTO
from softmargin._guarantees.margins.bound_table import MarginBounds
from softmargin._guarantees.notes import Kind
from softmargin._guarantees.wording import GROUP, joined, percent_down
from softmargin._report.model_words import describe_model, describe_preprocessing, short
from softmargin._tables.cells.values import counted
from softmargin._workflow.record import FitRecord
from softmargin.bounds._display import number_up, percent, percent_exact, percent_up

_KINDS = {"numbers": "numeric", "categories": "categorical", "dates": "date"}
_MOST_RECALLS = 6


def methods_paragraph(record: FitRecord, table: MarginBounds | None) -> str:
    if record.certificate.withheld:
        claims = [_withheld(record)]
    else:
        design = _holdouts(record) if record.uses_holdout else _all_rows(record, table)
        claims = [*design, *_results(record), _assumption(record)]
    sentences = [
        _data(record),
        describe_preprocessing(record.fit.model),
        describe_model(
            record.model, record.description, record.fit.model, is_balanced=record.options.balanced
        ),
        *_settings(record),
        *claims,
    ]
    return " ".join(sentences)


def groups_in_words(record: FitRecord) -> str:
    return record.groups_in_words("“{}”".format)


def _withheld(record: FitRecord) -> str:
    certificate, tolerance = record.certificate, record.certificate.tolerance
    text = f"We give no guarantee, since {certificate.withheld}."
    if tolerance == math.inf:
        return text
    rate = (
        "error rate" if tolerance is None else f"rate of misses by more than {number_up(tolerance)}"
    )
    return (
        f"{text} The estimated {rate}, {certificate.estimated}, is "
        f"{percent(certificate.estimate)}, against a baseline of {percent(certificate.baseline)}."
    )


def _data(record: FitRecord) -> str:
    account, columns = record.account, record.account["columns"]
    features = counted(columns.get("sparse", 0), "feature")
    if "sparse" not in columns:
        sizes = {word: len(columns[kind]) for kind, word in _KINDS.items() if columns.get(kind)}
        kinds = [f"{size:,} {word}" for word, size in sizes.items()] if len(sizes) > 1 else sizes
        features = f"{counted(sum(sizes.values()), 'column')} ({', '.join(kinds)})"
    kind = "" if record.is_regression else f" ({len(account['class_counts']):,} classes)"
    text = (
        f"We used softmargin {__version__} to predict “{account['target']}”{kind} from "
        f"{features} in {account['rows']:,} rows"
    )
    if account["groups"]:
        text += f", which formed {account['groups']:,} groups {groups_in_words(record)}"
    excluded = [f"{counted(n, 'row')} without a label" for n in [account["unlabeled_rows"]] if n]
    if left_out := columns.get("left_out"):
        reasons = "; ".join(dict.fromkeys(left_out.values()))
        excluded.append(f"{counted(len(left_out), 'other column')} ({reasons})")
    text += f". We excluded {joined(excluded)}." if excluded else "."
    if n_unread := record.rows.n_unreadable:
        text += (
            f" We did not train on {counted(n_unread, 'row')} whose label could not be read, but "
            "counted such rows as errors where they were held out."
        )
    return text


def _settings(record: FitRecord) -> list[str]:
    def listing(names: list[str]) -> str:
        units = {"epsilon": " (in the target's units)"}
        return joined([f"{name} = {short(settings[name])}{units.get(name, '')}" for name in names])

    settings, sentences = record.account["settings"], []
    if record.model.name == AUTO:
        return [
            "We learned a rising curve and a weight for each input, and a linear map, by descent "
            "on the leave-one-out loss of kernel ridge regression. That kernel, a plain RBF kernel "
            "and a linear machine were compared on rows that the descent had not seen, which also "
            f"gave {listing(list(settings))}."
        ]
    if fixed := [name for name in settings if name in record.options.settings]:
        sentences.append(f"We fixed {listing(fixed)} beforehand.")
    found = [name for name in settings if name not in (*fixed, "optimizer", "n_centers")]
    tuned = [name for name in found if any(name in s for t in record.tuning for s in t.settings)]
    if not any(math.isfinite(loss) for stage in record.tuning for loss in stage.losses):
        tuned = []
    if tuned:
        first, last = record.tuning[0], record.tuning[-1]
        trials = [t for s in record.tuning for t in zip(s.settings, s.losses, strict=True)]
        n_tried = len({repr(tried) for tried, loss in trials if math.isfinite(loss)})
        how = _validation(first)
        if last.n_fitted != first.n_fitted:
            how += f", then {_validation(last)}"
        if record.n_groups:
            how += ", keeping each group's rows together"
        sentences.append(
            f"We chose {listing(tuned)} among {counted(n_tried, 'candidate')} for the lowest "
            f"{first.measure}, {how}."
        )
    if settings.get("optimizer") is not None:
        sentences.append("The prior was fitted by marginal likelihood.")
    elif found and "optimizer" in settings.keys() - record.options.settings.keys():
        sentences.append(f"Marginal likelihood on at most 1,000 rows gave {listing(found)}.")
    elif others := [name for name in found if name not in tuned]:
        sentences.append(f"The program set {listing(others)}.")
    return sentences


def _validation(stage: Any) -> str:
    if stage.n_folds > 1:
        return f"by {stage.n_folds}-fold cross-validation"
    return f"by fitting on {stage.n_fitted:,} rows and scoring on {stage.n_scored:,} others"


def _holdouts(record: FitRecord) -> list[str]:
    certificate, account = record.certificate, record.account
    unit, n = certificate.unit, certificate.n_units
    text = (
        f"Three disjoint, unstratified random hold-outs of {counted(n, unit)} each were drawn "
        f"(seed {record.options.seed}). For each, the preprocessing, any tuning and the fit "
        f"used only the other {unit}s"
    )
    if unit == GROUP:
        text += ", and one randomly chosen row of each held-out group was scored"
    sentences = [f"{text}."]
    if any(note.kind is Kind.FAILED_SPLITS for note in certificate.notes):
        sentences.append("Not all three fits succeeded.")
    if record.n_unlabeled is not None:
        assert record.n_disagreements is not None
        sentences.append(
            f"The whole procedure was then repeated on all {account['rows']:,} rows to give the "
            "model described here. Its limit is the sum of two exact one-sided binomial "
            "(Clopper–Pearson) limits: on the best hold-out model's error, with a Bonferroni "
            f"correction for the three, and on how often the two models disagree, which they did "
            f"on {record.n_disagreements:,} of {record.n_unlabeled:,} further unlabeled rows. "
            "These two were given 80% and 20% of the chance that the claim is false."
        )
        return sentences + _time_limit(record)
    if certificate.tolerance == math.inf:
        return [*sentences, "The model described here is one of the three."]
    n_claims = account["claims"]
    over = "three hold-outs" + (f" and this model's {n_claims:,} claims" if n_claims > 1 else "")
    best = "fewest errors"
    found_tolerance = record.is_regression and record.options.tolerance is None
    if account["balanced"]:
        best = "highest sum of class limits"
    elif record.is_regression:
        best = "smallest certified tolerance" if found_tolerance else "fewest misses"
    limit = "Limits are exact one-sided binomial (Clopper–Pearson) limits"
    if found_tolerance:
        limit = (
            "The tolerance is the smallest held-out absolute residual at which the exact one-sided "
            "binomial (Clopper–Pearson) limit on the miss rate met a level fixed beforehand"
        )
    elif n_claims == 1:
        limit = "The limit is an exact one-sided binomial (Clopper–Pearson) limit"
    sentences += [
        f"The model with the {best} on its own hold-out was kept without refitting; it is the one "
        f"described here, and had {len(record.training):,} training rows.",
        *_time_limit(record),
        f"{limit}, with a Bonferroni correction for the {over}.",
    ]
    return sentences


def _all_rows(record: FitRecord, table: MarginBounds | None) -> list[str]:
    certificate = record.certificate
    pilot = (
        f"The preprocessing and any tuning used only a random pilot share of {record.n_pilot:,} "
        f"rows (seed {record.options.seed})."
    )
    if certificate.method == "support":
        return [
            pilot,
            f"The model was fitted on the other {certificate.n_units:,} rows, and its limit "
            "follows from the number of its support vectors, allowing for the solver's error. "
            "No rows were held out.",
            *["The tolerance is epsilon plus that error."]
            * (record.is_regression and record.options.tolerance is None),
        ]
    best = "" if table is None or table.best is None else f" The least was: {table.best.source}."
    return [
        pilot,
        f"The model was fitted on all {record.account['rows']:,} rows, and none were held out. Its "
        f"limit is the least of a fixed list of margin bounds on the {certificate.n_units:,} rows "
        f"outside the pilot share, with a Bonferroni correction for that choice.{best}",
    ]


def _time_limit(record: FitRecord) -> list[str]:
    if not record.was_cut_short:
        return []
    return [f"A time limit allowed the final fit only a random {record.n_fitted:,} of its rows."]


def _results(record: FitRecord) -> list[str]:
    certificate = record.certificate
    if certificate.tolerance == math.inf:
        return ["No tolerance could be certified."]
    new = f"new {certificate.unit}s"
    if certificate.unit == GROUP:
        new = "a random row of a new group, with each group counting equally,"
    rate, constant = f"the error rate on {new}", "the most common class"
    if certificate.tolerance is not None:
        miss = number_up(certificate.tolerance)
        rate, constant = f"the rate of misses by more than {miss} on {new}", "the median"
    claims = [f"{rate} is at most {percent_up(certificate.upper_bound)}", *_limits(certificate)]
    jointly = "joint " if len(claims) > 1 else ""
    source = "pooled over the hold-outs"
    if not record.uses_holdout:
        source = "from one more fit that left out a fifth of the rows"
        if any(note.kind is Kind.TRAINING_ESTIMATE for note in certificate.notes):
            source = "on the training rows"
    sentences = [
        f"With {percent_exact(certificate.confidence)} {jointly}confidence, {joined(claims)}.",
        f"The estimated {'miss' if record.is_regression else 'error'} rate, {source}, is "
        f"{percent(certificate.estimate)}, against {percent(certificate.baseline)} for always "
        f"answering {constant}.",
    ]
    if certificate.upper_bound >= certificate.baseline:
        sentences.append("The limit on that rate does not show that the model beats this baseline.")
    return sentences


def _limits(certificate: Any) -> list[str]:
    limits, claims = certificate.limits, []
    if "positive" in limits:
        claims += [
            f"the sensitivity for “{limits['positive']}” is at least "
            + percent_down(limits["sensitivity"]["lower_bound"]),
            f"the specificity is at least {percent_down(limits['specificity']['lower_bound'])}",
        ]
    recalls = {name: limit["lower_bound"] for name, limit in limits.get("recall", {}).items()}
    if len(recalls) > _MOST_RECALLS:
        least = percent_down(min(recalls.values()))
        return [*claims, f"the recall of each of the {len(recalls):,} classes is at least {least}"]
    return claims + [
        f"the recall of “{name}” is at least {percent_down(least)}"
        for name, least in recalls.items()
        if name != limits.get("positive")
    ]


def _assumption(record: FitRecord) -> str:
    units = f"{record.certificate.unit}s"
    subject = f"the {units}" + (", unlabeled ones included," if record.n_unlabeled else "")
    text = f"This assumes that {subject} are independent draws from the distribution of new {units}"
    if not record.uses_holdout and not record.is_regression:
        text += ", and that no other classes occur"
    if record.account["unlabeled_rows"]:
        share = percent_down(record.certificate.labeled_share)
        text += f", and it speaks only of rows like the labeled ones, which were {share} of all"
    return f"{text}."

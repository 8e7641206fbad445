"""What was cleaned, skipped or not understood, gathered over a file that comes in parts."""

from collections.abc import Callable, Hashable


class Notes:
    """One note a topic, which gives the topic's total and its first example."""

    def __init__(self) -> None:
        self._topics: dict[Hashable, tuple[int, Callable[[int], str]]] = {}

    def add(self, text: str) -> None:
        self.count(text, 1, lambda total: text)

    def count(self, topic: Hashable, found: int, describe: Callable[[int], str]) -> int:
        """Return the total. `describe` is given it; only the first offered for a topic is kept."""
        total, describe = self._topics.get(topic, (0, describe))
        self._topics[topic] = total + int(found), describe
        return total + int(found)

    def lines(self) -> list[str]:
        return [describe(total) for total, describe in self._topics.values()]

"""Where the theorems are published."""


def paper(result: str) -> str:
    title = "On the Generalisation of Soft Margin Algorithms"
    return f"{result} (Shawe-Taylor and Cristianini, {title})"


def notes(result: str) -> str:
    return f"{result} (Margin Theory, lecture notes)"

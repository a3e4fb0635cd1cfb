from sandgate import tool


@tool(read_only=True)
def count_words(text: str) -> str:
    """Counts the words in a text.

    Args:
        text: The text to count.
    """
    return str(len(text.split()))

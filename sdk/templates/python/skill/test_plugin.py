from plugin import count_words


def test_words_are_counted() -> None:
    assert count_words("one two three") == "3"

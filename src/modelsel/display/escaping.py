"""Keep a user's text from acting on a terminal."""


def printable(text: str) -> str:
    """Show control characters, which a terminal would obey, as escapes."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)

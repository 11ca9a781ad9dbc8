"""HTML in which text stays text: everything is escaped but what was built here."""

from html import escape


class Markup(str):
    """Needs no more escaping."""


def joined(*parts: object) -> Markup:
    """None is left out."""
    return Markup(
        "".join(part if isinstance(part, Markup) else escape(str(part)) for part in parts if part is not None)
    )


def start_tag(name: str, /, **attributes: object) -> Markup:
    """`class_` gives class and `data_value` gives data-value. An attribute that is None is left out."""
    pairs = (
        f' {key.strip("_").replace("_", "-")}="{escape(str(value))}"'
        for key, value in attributes.items()
        if value is not None
    )
    return Markup(f"<{name}{''.join(pairs)}>")


def element(name: str, /, *children: object, **attributes: object) -> Markup:
    return Markup(f"{start_tag(name, **attributes) if attributes else f'<{name}>'}{joined(*children)}</{name}>")


def css_colour(colour: tuple[int, ...]) -> str:
    return f"#{bytes(colour).hex()}"

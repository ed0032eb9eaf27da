"""The text of schedulers."""

import re

# A comma that is not inside the brackets of a value.
_SEPARATOR = re.compile(r",(?![^\[<]*[\]>])")


def parse(text: str | None) -> dict[str, str]:
    """Splits scheduler text into keys and values. The compiler checks them."""
    if text is None:
        return {}
    if not isinstance(text, str):
        raise TypeError(f"scheduler must be a string, not {type(text)}")
    if whole := re.fullmatch(r"\s*#tw\.scheduler<(.*)>\s*", text, re.DOTALL):
        text = whole[1]
    entries: dict[str, str] = {}
    for entry in _SEPARATOR.split(text) if text.strip() else ():
        key, _, value = (part.strip() for part in entry.partition("="))
        if not value or key in entries:
            raise ValueError(f"scheduler needs 'key = value' pairs, each key once, not {text!r}")
        # The rules that read a value know each part under one spelling.
        entries[key] = re.sub(r"\s+|#tw\.", "", value)
    return entries


def spell(entries: dict[str, str]) -> str:
    return ", ".join(f"{key} = {value}" for key, value in sorted(entries.items()))

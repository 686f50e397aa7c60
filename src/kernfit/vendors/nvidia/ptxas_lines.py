"""The wording of ptxas's and nvlink's lines."""

import re
from functools import lru_cache

from kernfit.formats.wrapping import Wrapping, squeezed

COUNT = r"(\d{1,10})"
TARGET = r"(sm_\d{1,4}[a-z]?)"
# A record as ptxas itself prints it. Taking it in one match is what makes a dense log fast.
UNTOUCHED = (
    rf"Compiling entry function '(?P<entry>[^'\n]++)' for '{TARGET}'\n"
    r"ptxas info    : Function properties for (?P=entry)\n"
    rf"    {COUNT} bytes stack frame, {COUNT} bytes spill stores, {COUNT} bytes spill loads\n"
    rf"ptxas info    : Used {COUNT} registers(.*)"
)

# These are without spaces. Old releases add their own bytes to the user's: "28+16 bytes smem".
_PART = re.compile(
    r",(?:used)?(\d{1,10})(?:\+(\d{1,10}))?(?:bytes)?(smem|lmem|barriers|cumulativestack|stack)"
)
_WHOLE_PARTS = ("usedNbarriers", "Nstack", "Nbytescumulativestacksize", "Nbyteslmem", "Nbytessmem")
_ANY_PARTS = (
    r"(?>,(?:used)?[\d+]++(?:bytes(?:[sl]mem|cmem\[\d++\]|cumulativestacksize)"
    r"|barriers|stack|textures|surfaces|samplers))*+(?:\(target:\w++\))?"
)
_MAY_GO_ON = (
    r"Compiling entry(?: function '[^'\n]*+' for '\w++'"
    r"(?:\nptxas info    : Function properties for \S++(?=\n    \d))?|()).*+"
    r"|Function properties().*+"
    r"|bytes stack(?: frame, \d++ bytes spill stores, \d++ bytes spill loads|()).*+"
    r"|Used \d.*+(?:(?=\nptxas )|())"
    r"|: used \d().*+"
    r"|(?:Stack size for|Entry function)().*+"
)


def wrapping() -> Wrapping:
    mended: set[str] = set()

    def entry(name: str, target: str) -> str:
        mended.add(name)
        return f"Compiling entry function '{name}' for '{target}'"

    def properties(name: str) -> str | None:
        """Nothing marks the end of this name, but the line before it is longer and has it too."""
        return f"Function properties for {name}" if name in mended else None

    return Wrapping(
        _MAY_GO_ON,
        r"info *:|bytes stack|[/=%|-]",
        {
            rf"Compilingentryfunction'([^']++)'for'{TARGET}'": entry,
            r"Functionpropertiesfor('[^']++':)(?:\(target:\w++\))?": (
                "Function properties for {}".format
            ),
            r"Functionpropertiesfor(.++)": properties,
            rf"bytesstackframe,{COUNT}bytesspillstores,{COUNT}bytesspillloads": (
                "bytes stack frame, {} bytes spill stores, {} bytes spill loads".format
            ),
            r"Stacksizeforentryfunction('[^']++')cannotbestaticallydetermined": (
                "Stack size for entry function {} cannot be statically determined".format
            ),
            r"Entryfunction('[^']++')usestoomuchshareddata\((\w+)bytes,(\w+)max\)": (
                "Entry function {} uses too much shared data ({} bytes, {} max)".format
            ),
            rf"Used{COUNT}registers({_ANY_PARTS})": "Used {} registers{}".format,
            rf":used{COUNT}registers({_ANY_PARTS})": ": used {} registers{}".format,
        },
    )


@lru_cache(maxsize=1 << 12)
def amounts_of(parts: str) -> dict[str, int] | None:
    """What follows the registers, by name; None if the last of it is only the start of a part."""
    parts = squeezed(parts)
    _, comma, last = parts.rpartition(",")
    shape = re.sub(r"[\d+]+", "N", last.strip("`."))
    if comma and any(whole[:-1].startswith(shape) for whole in _WHOLE_PARTS):
        return None
    return {name: int(own) + int(added or 0) for own, added, name in _PART.findall(parts)}

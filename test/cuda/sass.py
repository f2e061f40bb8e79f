"""Reads the loops out of a `cuobjdump -sass` listing. The rules and the counts are for sm_62."""

import re

# What a TX2 does slowly, or has no instruction for. Conversions and MUFU start a division; one by
# a loop's constant leaves only its wide multiplication in the loop.
SLOW = {
    "64-bit shared atomic": r"ATOMS\S*\.[US]?64",
    "compare-and-swap": r"ATOMS?\S*\.CAS",
    "double": r"D(ADD|MUL|FMA|MNMX|SETP?)\b|\S+\.F64",
    "division": r"I2F|F2I|MUFU",
    "call": r"J?CAL\b",
    "wide multiplication": r"XMAD\S*\.(CHI|CSFU|X)\b|XMAD\S* R\d+\.CC|IMUL|IMAD",
}
# The emulation of these is plain logic, which only the source tells from any other.
EMULATED_SIMD = r"\b__v(?!sadu4|absdiffu4)[a-z]+[24]\b|\b__dp[24]a|\basm\b"
WIDE_LOAD = r"\bLDG?\.E\S*\.128"


def functions_in(listing):
    """Each kernel's mangled name, and its instructions by address."""
    return {
        text.split()[0]: {
            int(at, 16): line.strip()
            for at, line in re.findall(r"/\*([0-9a-f]{4,})\*/\s+\{?([^;}/\n]+)", text)
        }
        for text in listing.split("Function : ")[1:]
    }


def loops_in(code):
    """The instructions between each backward branch and its target."""
    for end, text in code.items():
        target = re.search(r"\bBRA\b.*0x([0-9a-f]+)", text)
        if target and int(target[1], 16) < end:
            yield {at: text for at, text in code.items() if int(target[1], 16) <= at <= end}


def count_of(pattern, code):
    return sum(bool(re.search(pattern, text)) for text in code.values())


def slow_in(code):
    """The kinds in SLOW that any of a kernel's loops has."""
    return {
        kind
        for kind, pattern in SLOW.items()
        for loop in loops_in(code)
        if count_of(rf"^(@\S+ )?({pattern})", loop)
    }


def without_new_masks(loop):
    """What a loop runs while its spans are all alike. It skips the straight stretches, from one
    SYNC to the next, that make masks with funnel shifts."""
    kept, stretch = {}, {}
    for at, text in loop.items():
        stretch[at] = text
        if re.search(r"\b(SYNC|BRA|BRK)\b", text):
            is_optional = kept and re.match(r"@\S+ SYNC", kept[max(kept)]) and text == "SYNC"
            if not (is_optional and count_of(r"\bSHF\b", stretch) and not count_of("LD", stretch)):
                kept |= stretch
            stretch = {}
    return kept


def costs_of(code, pixels_for_a_load):
    """A kernel's instructions for a pixel, in a rectangle and where each span differs from the
    last: a pair for each of its variants, the cheapest first."""

    def cost(loop):
        return len(loop) / count_of(WIDE_LOAD, loop) / pixels_for_a_load

    hot = [loop for loop in loops_in(code) if count_of(WIDE_LOAD, loop)]
    by_spans = [loop for loop in hot if count_of(r"\bLDG\.E\.64", loop)]
    rectangles = [loop for loop in hot if loop not in by_spans] or map(without_new_masks, by_spans)
    return list(zip(sorted(map(cost, rectangles)), sorted(map(cost, by_spans)), strict=True))

"""What a file's keywords say of the instrument and its settings."""

import hashlib

from cytoprop.formats.sample import Sample

_DIGEST = "cytoprop_instrument"
_INSTRUMENT = ("cyt", "cytsn", "cytnum")


def setup_keywords(sample: Sample) -> dict[str, str]:
    """All that drift needs of the keywords, in a form that names nobody. Given only these, it returns the same."""
    keywords = sample.keywords
    voltages = (f"p{number}v" for number in range(1, len(sample.channels) + 1))
    kept = {key: keywords[key] for key in (*voltages, _DIGEST) if key in keywords}
    if any(names := [keywords.get(key, "").strip().casefold() for key in _INSTRUMENT]):
        # Short enough that many serial numbers share it.
        kept[_DIGEST] = hashlib.blake2b("\n".join(names).encode(), digest_size=2).hexdigest()
    return kept

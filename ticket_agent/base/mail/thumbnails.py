"""Small previews. They are encoded anew, so that none of the sender's bytes reach a browser as an image."""

from io import BytesIO

from PIL import Image, ImageOps

SIDE = 480
# Pixels are counted after a JPEG is scaled down in decoding, so that a camera's large photos pass.
MOST_PIXELS = 25_000_000
# A progressive JPEG is held whole while it is decoded, and each of its scans is a pass over all of it.
_MOST_PROGRESSIVE_PIXELS = 52_000_000
_MOST_SCANS = 100
_FORMATS = ["JPEG", "PNG", "GIF", "WEBP"]


def dimensions(content: bytes) -> tuple[int, int] | None:
    try:
        with Image.open(BytesIO(content), formats=_FORMATS) as image:
            return image.size
    except Exception:  # Pillow's decoders raise many kinds of error on damaged files.
        return None


def thumbnail(content: bytes) -> bytes | None:
    """A JPEG, or None for anything that is not a picture of a safe size."""
    try:
        with Image.open(BytesIO(content), formats=_FORMATS) as image:
            if image.info.get("progressive") and (
                image.width * image.height > _MOST_PROGRESSIVE_PIXELS or content.count(b"\xff\xda") > _MOST_SCANS
            ):
                return None
            image.draft("RGB", (SIDE, SIDE))
            if image.width * image.height > MOST_PIXELS:
                return None
            image.thumbnail((SIDE, SIDE))
            small = ImageOps.exif_transpose(image).convert("RGBA")
    except Exception:  # Pillow's decoders raise many kinds of error on damaged files.
        return None
    # A new canvas carries no metadata, such as where the photo was taken.
    canvas = Image.new("RGB", small.size, "white")
    canvas.paste(small, mask=small)
    encoded = BytesIO()
    canvas.save(encoded, "JPEG", quality=85)
    return encoded.getvalue()

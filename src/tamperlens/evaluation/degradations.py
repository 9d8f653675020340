"""What happens to photos on their way to a user: re-saving, resizing, cropping, turning, blur and noise."""

import io
import zlib
from dataclasses import dataclass

import cv2
import numpy as np
from PIL import Image

from tamperlens.errors import TamperlensError, UsageError
from tamperlens.photo import Photo, load_photo


@dataclass(frozen=True)
class Step:
    label: str
    low: float
    high: float
    sweep: tuple[float, ...]


STEPS = {
    "jpeg": Step("JPEG quality", 1, 100, (95, 85, 75, 50)),
    "webp": Step("WebP quality", 1, 100, (90, 75, 50)),
    "resize": Step("scale", 0.05, 2, (0.9, 0.75, 0.5)),
    "blur": Step("blur σ, pixels", 0.1, 20, (0.5, 1, 2)),
    "noise": Step("noise σ, grey levels", 0.1, 100, (2, 5, 10)),
    "crop": Step("pixels cropped", 1, 7, ()),
    "turn": Step("quarter turns", 1, 3, ()),
}


@dataclass(frozen=True)
class Degradation:
    """Steps applied in order, written as `resize=0.8,jpeg=75`, or `none`."""

    steps: tuple[tuple[str, float], ...] = ()

    @classmethod
    def parse(cls, text: str) -> Degradation:
        return cls(() if text.strip().lower() == "none" else tuple(map(_parse_step, text.split(","))))

    def __str__(self) -> str:
        return ",".join(f"{name}={amount:g}" for name, amount in self.steps) or "none"

    def apply(self, photo: Photo) -> Photo:
        """The upright photo after each step. A final JPEG or WebP save is decoded as that file would be."""
        for name, amount in self.steps:
            photo = load_photo(_degraded(np.ascontiguousarray(photo.pixels), name, amount))
        return photo

    def turned_back(self, values: np.ndarray) -> np.ndarray:
        """A map of the degraded photo, lying as the original does."""
        return np.rot90(values, -sum(round(amount) for name, amount in self.steps if name == "turn"))


def sweep() -> list[Degradation]:
    return [Degradation(), *(Degradation(((name, amount),)) for name, step in STEPS.items() for amount in step.sweep)]


def _parse_step(text: str) -> tuple[str, float]:
    name, _, number = (part.strip() for part in text.lower().partition("="))
    try:
        step, amount = STEPS[name], float(number)
    except KeyError, ValueError:
        raise UsageError(
            f"Cannot read the degradation {text!r}: write steps such as resize=0.8,jpeg=75, from {', '.join(STEPS)}."
        ) from None
    if not step.low <= amount <= step.high:
        raise UsageError(f"{name} must lie between {step.low:g} and {step.high:g}; got {number}.")
    return name, amount


def _degraded(pixels: np.ndarray, name: str, amount: float) -> np.ndarray | bytes:
    if name == "crop":
        return pixels[round(amount) :, round(amount) :]
    if name == "turn":
        return np.rot90(pixels, round(amount))
    if name == "blur":
        return cv2.GaussianBlur(pixels, (0, 0), amount)
    if name == "noise":
        rng = np.random.default_rng(zlib.crc32(pixels.data))  # the same photo always gets the same noise
        noisy = rng.standard_normal(pixels.shape, np.float32) * amount + pixels
        return noisy.round().clip(0, 255).astype(np.uint8)
    image = Image.fromarray(pixels)
    if name == "resize":
        size = max(1, round(image.width * amount)), max(1, round(image.height * amount))
        return np.asarray(image.resize(size, Image.Resampling.LANCZOS))
    file = io.BytesIO()
    try:
        image.save(file, name, quality=round(amount))
    except (OSError, ValueError) as error:
        raise TamperlensError(f"It cannot be saved as {name}: {error}") from error
    return file.getvalue()

"""Rendering a figure as two inline PNG images, for the light and the dark theme."""

import base64
import io
import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from covey.runtime import FloatArray

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from PIL.Image import Image

_MAX_DPI = 160
_MAX_PIXEL_COUNT = 16e6

# An image's size limit is proportional to its area, between these bounds.
_BYTES_PER_SQUARE_INCH = 4_000
_MIN_BYTE_LIMIT = 200_000
_MAX_BYTE_LIMIT = 1_200_000

_CSS_PIXELS_PER_INCH = 100
_MAX_FITTED_INCHES = 10

_DARK_THEME_BACKGROUND = np.array([0x1B, 0x1E, 0x23])
_DARK_THEME_FOREGROUND = np.array([0xFF, 0xFF, 0xFF])


class InlineImages(NamedTuple):
    light_uri: str  # a data URI
    dark_uri: str
    width_inches: float

    @property
    def css_width(self) -> int:
        return round(self.width_inches * _CSS_PIXELS_PER_INCH)

    @property
    def is_wide(self) -> bool:
        """Whether the image scrolls on a narrow screen, where shrinking would make its text illegible."""
        return self.width_inches > _MAX_FITTED_INCHES


def render_inline_images(figure: Figure) -> InlineImages:
    """Render in 256 colors, and downscale until the PNG is within the size limit."""
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from PIL.Image import Resampling, frombytes

    width_inches, height_inches = figure.get_size_inches()
    area = width_inches * height_inches
    byte_limit = np.clip(_BYTES_PER_SQUARE_INCH * area, _MIN_BYTE_LIMIT, _MAX_BYTE_LIMIT)
    figure.set_dpi(min(_MAX_DPI, math.sqrt(_MAX_PIXEL_COUNT / area)))
    pixels, size = FigureCanvasAgg(figure).print_to_buffer()  # type: ignore[no-untyped-call]
    rgb_image = frombytes("RGB", size, pixels, "raw", "RGBX")
    while True:
        palette_image = _quantize_colors(rgb_image)
        light_png = _encode_png(palette_image)
        if len(light_png) <= byte_limit:
            break
        rgb_image = rgb_image.resize((rgb_image.width * 4 // 5, rgb_image.height * 4 // 5), Resampling.BOX)

    _set_palette(palette_image, _convert_to_dark_theme(_get_palette(palette_image)))
    dark_png = _encode_png(palette_image)
    return InlineImages(_make_data_uri(light_png), _make_data_uri(dark_png), float(width_inches))


def format_theme_colors(color: FloatArray) -> tuple[str, str]:
    """The hex codes that an RGB color, from 0 to 1, has in the light and in the dark image."""
    light = np.rint(255 * color)
    dark = _convert_to_dark_theme(light)
    return f"#{_to_bytes(light).hex()}", f"#{_to_bytes(dark).hex()}"


def _convert_to_dark_theme(colors: FloatArray) -> FloatArray:
    """Invert the lightness of RGB colors, from 0 to 255, and keep their hue."""
    inverted = colors + (255 - colors.max(axis=-1, keepdims=True) - colors.min(axis=-1, keepdims=True))
    theme_range = _DARK_THEME_FOREGROUND - _DARK_THEME_BACKGROUND
    return np.asarray(np.round(_DARK_THEME_BACKGROUND + inverted / 255 * theme_range))


def _quantize_colors(rgb_image: Image) -> Image:
    from PIL.Image import Quantize

    image = rgb_image.quantize(method=Quantize.FASTOCTREE)
    palette = _get_palette(image)
    # Quantization averages the background with similar tints, so reset the lightest color to white.
    palette[palette.min(axis=1).argmax()] = 255
    _set_palette(image, palette)
    return image


def _get_palette(image: Image) -> FloatArray:
    return np.reshape(image.getpalette() or [], (-1, 3))


def _set_palette(image: Image, palette: FloatArray) -> None:
    image.putpalette(_to_bytes(palette))


def _to_bytes(colors: FloatArray) -> bytes:
    return colors.astype(np.uint8).tobytes()


def _encode_png(image: Image) -> bytes:
    buffer = io.BytesIO()
    image.save(buffer, "PNG")
    return buffer.getvalue()


def _make_data_uri(png: bytes) -> str:
    return f"data:image/png;base64,{base64.b64encode(png).decode()}"

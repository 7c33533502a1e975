"""Radar returns over azimuth: simulated vehicles, and the CVDomes files."""

from pathlib import Path
from typing import Literal

import numpy as np

from cssim.core.bounds import Count, checked
from cssim.core.errors import InputError
from cssim.core.registry import register
from cssim.core.validation import Array, as_rows
from cssim.files.read import read_several
from cssim.signals.dataset import Dataset
from cssim.signals.manifolds import _render_kernels
from cssim.signals.manifolds.base import Manifold

#: The wavenumber of the round trip for each hertz: 4 pi over the speed of light.
_TWO_WAY = 4 * np.pi / 299_792_458
_CENTRE_HZ = 9.6e9
_STEP_HZ = 10.5e6

#: Invented cars. In metres: length, width, wheelbase, and how far ahead of the middle the
#: windscreen and the rear window begin.
_VEHICLES = {"sedan_a": (4.80, 1.80, 2.75, 0.75, -1.30), "sedan_b": (4.85, 1.82, 2.78, 0.70, -1.25)}


def _scatterers(length: float, width: float, wheelbase: float, front: float, rear: float) -> Array:
    """Return rows (x, y, strength, the azimuth that it faces in radians, directivity)."""
    left = np.array(
        [
            (length / 2, width / 2, 1.0, 45, 1.5),  # corners
            (-length / 2, width / 2, 1.0, 135, 1.5),
            (wheelbase / 2, width / 2, 0.8, 90, 2.0),  # wheel arches
            (-wheelbase / 2, width / 2, 0.8, 90, 2.0),
            (front, width / 2 - 0.2, 0.5, 60, 1.0),  # pillars
            (rear, width / 2 - 0.2, 0.5, 120, 1.0),
            (length / 2, width / 4, 0.7, 0, 4.0),  # lamps
            (-length / 2, width / 4, 0.7, 180, 4.0),
        ]
    )
    # The steering column and the exhaust tell a view from its mirror image.
    single = [(front - 0.3, width / 5, 0.5, 20, 0.5), (-length / 2, -width / 3, 0.4, 200, 1.0)]
    right = left * [1, -1, 1, -1, 1]
    scatterers = np.vstack([left, right, single])
    scatterers[:, 3] = np.radians(scatterers[:, 3])
    return scatterers


@register("signal", "simulated_radar")
@checked
class SimulatedRadar(Manifold):
    """The complex X-band return of a simulated vehicle: 18 point scatterers, not measured data.

    At azimuth theta and frequency f the return is ``sum_k a_k(theta) exp(4 pi i f r_k / c)``,
    where r_k is how much nearer scatterer k is than the vehicle's middle, and a_k fades as the
    scatterer turns away.

    Parameters
    ----------
    vehicle : {"sedan_a", "sedan_b"}
        Two invented cars whose dimensions differ by 2 to 5 cm.
    size : int
        The number of frequencies N, 10.5 MHz apart around 9.6 GHz.
    azimuth : (float, float)
        The range of the viewing direction in degrees, with 0 straight ahead.
    """

    def __init__(
        self,
        vehicle: Literal["sedan_a", "sedan_b"] = "sedan_a",
        size: Count = 128,
        azimuth: tuple[float, float] = (0.0, 360.0),
    ) -> None:
        super().__init__((size,), {"azimuth": azimuth}, angle="azimuth", dtype=complex)
        self.scatterers = _scatterers(*_VEHICLES[vehicle])
        self.frequencies = _CENTRE_HZ + _STEP_HZ * (np.arange(size) - (size - 1) / 2)

    def _render(self, parameters: Array, out: Array) -> None:
        first = _TWO_WAY * self.frequencies[0]
        step = _TWO_WAY * _STEP_HZ
        _render_kernels.echoes(np.radians(parameters[:, 0]), self.scatterers, first, step, out)


@register("signal", "cvdomes")
@checked
class CVDomes(Dataset):
    """One vehicle at one elevation from the Civilian Vehicle Radar Data Domes.

    Each azimuth gives a signal, with the azimuth in degrees as its parameter.

    Parameters
    ----------
    path : path
        A MATLAB file with the struct ``data``, whose returns are frequency by azimuth.
    polarization : {"hh", "hv", "vv"}
        The polarisations that are sent and received: horizontal or vertical.
    size : int
        The number of frequencies N, taken from the middle of the band.
    offset : float, optional
        The level about which ``snr_db`` and ``nmse`` are taken; by default the training mean.
    """

    def __init__(
        self,
        path: Path,
        polarization: Literal["hh", "hv", "vv"] = "hh",
        size: Count = 128,
        offset: float | None = None,
    ) -> None:
        key = f"data.{polarization}"
        azimuths, returns = read_several(path, "data.azim", key)
        if returns.shape[1:] != (azimuths.size,):
            raise InputError(f"{key} in {path} is {returns.shape}, for {azimuths.size} azimuths")
        if size > len(returns):
            raise InputError(f"size is {size}, but {path} has only {len(returns)} frequencies")
        first = (len(returns) - size) // 2
        band = as_rows(returns[first : first + size].T, f"{key} in {path}")
        self._keep(band, None, azimuths.ravel(), offset)

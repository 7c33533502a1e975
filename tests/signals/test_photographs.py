from typing import get_args

import skimage.data

from cssim.signals.image import Photograph, photograph_file


def test_pictures_are_found_where_pooch_has_moved_the_data_folder(monkeypatch, tmp_path):
    monkeypatch.setattr(skimage.data, "data_dir", str(tmp_path))
    assert all(photograph_file(name).is_file() for name in get_args(Photograph))

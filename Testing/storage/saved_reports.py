import io
import json
import zipfile

from FocusPoseLib.storage.archive import INDEX, pack


def assert_holds(found, saved, where="result.json"):
    """Everything that was saved; a later release may add to it."""
    if isinstance(saved, dict):
        for key in saved.keys() - {"format"}:
            assert_holds(found[key], saved[key], f"{where}/{key}")
    elif isinstance(saved, list):
        for index, pair in enumerate(zip(found, saved, strict=True)):
            assert_holds(*pair, f"{where}/{index}")
    else:
        assert found == saved, where


def _keys(value, path=""):
    if isinstance(value, dict):
        return {found for key, item in value.items() for found in (f"{path}/{key}", *_keys(item, f"{path}/{key}"))}
    return {found for item in value for found in _keys(item, path)} if isinstance(value, list) else set()


def dropped_keys(folder, result):
    """Of the folder's archive, when the result that was opened from it is saved again."""
    old, new = (zipfile.ZipFile(each) for each in (folder / "evidence.zip", io.BytesIO(pack(result))))
    return _keys(json.loads(old.read(INDEX))) - _keys(json.loads(new.read(INDEX)))

"""The reader of each extension.

Readers are named and not imported, so that a dataset's key covers only those that it uses.
"""

# A reader takes the file's bytes, and its name for any notice.
READERS = {
    ".asc": "pointshift.formats.text:read",
    ".bin": "pointshift.formats.raw:read",
    ".csv": "pointshift.formats.text:read",
    ".las": "pointshift.formats.las:read",
    ".laz": "pointshift.formats.las:read",
    ".npy": "pointshift.formats.arrays:read_npy",
    ".npz": "pointshift.formats.arrays:read_npz",
    ".obj": "pointshift.formats.obj:read",
    ".off": "pointshift.formats.off:read",
    ".pcd": "pointshift.formats.pcd:read",
    ".ply": "pointshift.formats.ply:read",
    ".pts": "pointshift.formats.text:read",
    ".ptx": "pointshift.formats.ptx:read",
    ".stl": "pointshift.formats.stl:read",
    ".txt": "pointshift.formats.text:read",
    ".xyz": "pointshift.formats.text:read",
    ".xyzn": "pointshift.formats.text:read_fixed",
    ".xyzrgb": "pointshift.formats.text:read_fixed",
}
SUFFIXES = tuple(READERS)

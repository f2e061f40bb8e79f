"""Not in pyproject.toml, whose [project] table no setuptools for Python 3.6 can read."""

from setuptools import setup

setup(
    name="roicast",
    version="0.1.0",
    description="Reads the measurements of roicastd, live or recorded, as NumPy arrays",
    packages=["roicast"],
    package_data={"roicast": ["py.typed"]},
    python_requires=">=3.6",
    install_requires=[
        "numpy>=1.13; platform_machine != 'aarch64'",
        # pip would pick 1.19.5 on JetPack 4, where it dies with an illegal instruction.
        "numpy>=1.13,!=1.19.5; platform_machine == 'aarch64'",
    ],
    extras_require={"hdf5": ["h5py>=2.7"], "pandas": ["pandas"]},
    zip_safe=False,
)

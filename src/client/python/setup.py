"""Not in pyproject.toml, whose [project] table no setuptools for Python 3.6 can read."""

from setuptools import setup

setup(
    name="roicast",
    version="0.1.0",
    description="Reads the measurements of roicastd, live or recorded, as NumPy arrays",
    packages=["roicast"],
    package_data={"roicast": ["py.typed"]},
    python_requires=">=3.6",
    install_requires=["numpy>=1.13"],
    zip_safe=False,
)

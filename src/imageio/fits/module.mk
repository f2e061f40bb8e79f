fits_PACKAGES := cfitsio

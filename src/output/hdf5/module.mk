hdf5_PACKAGES := hdf5

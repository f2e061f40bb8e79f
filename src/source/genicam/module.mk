genicam_PACKAGES := aravis-0.8

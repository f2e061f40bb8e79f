/* Shapes for tests and benchmarks, which give the kernels spans that no rectangle has. */
#pragma once

#include "roi/shape.h"

/* The disc in the square at (x, y). */
struct shape disc_make(int32_t x, int32_t y, int32_t diameter);

/* Short runs and holes all over a rectangle: many spans in a row, and rows with none. */
struct shape speckle_make(int32_t x, int32_t y, int32_t width, int32_t height);

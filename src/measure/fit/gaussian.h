/* Fits a Gaussian on an offset to a profile by least squares, with cminpack's Levenberg-Marquardt.
 *
 * Real-time: it allocates nothing, and its iterations are bounded. */
#pragma once

#include <stddef.h>

struct gaussian {
    double center, sigma, amplitude, offset;
    double rms; /* Of the residuals. */
};

enum { GAUSSIAN_SPARE = 1 }; /* Elements that must be there after the profile's last. */

/* Takes up to PLANE_MAX_SIDE points, one pixel apart from `start` on, and leaves out those that are
 * NaN. It overwrites them. Gives all NaN where docs/reference/measurements.md says that the fields
 * are null.
 */
struct gaussian gaussian_fit(double *profile, size_t count, double start);

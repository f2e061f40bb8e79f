/* atan2 in degrees, good to 10^-15 of the result. The C library's rounds its last bit better, but
 * takes as long as all the other fields of a small ROI, and its branches fail on noise. */
#pragma once

#include <math.h>

/* For finite arguments. Of (0, 0) it is 0. It has no branch or table, so that it can be vectorised.
 */
static inline __attribute__((always_inline)) double angle_deg(double y, double x)
{
    /* Mirrored into the first octant, and turned back by the nearest multiple of 22.5 degrees. */
    double across = fabs(x), up = fabs(y);
    double low = up < across ? up : across, high = across < up ? up : across;
    double turns = (low > 0.1989 * high ? 1.0 : 0.0) + (low > 0.6682 * high ? 1.0 : 0.0);
    double tangent = turns == 1 ? M_SQRT2 - 1 : turns / 2;
    double t = (low - tangent * high) / (high + tangent * low);

    /* With |t| < 0.2, eleven terms of the series. In pairs, so that they need not wait in line. */
    double t2 = t * t, t4 = t2 * t2, t8 = t4 * t4;
    double first = (-1.0 / 3 + t2 * (1.0 / 5)) + t4 * (-1.0 / 7 + t2 * (1.0 / 9));
    double second = (-1.0 / 11 + t2 * (1.0 / 13)) + t4 * (-1.0 / 15 + t2 * (1.0 / 17));
    double third = -1.0 / 19 + t2 * (1.0 / 21);
    double radians = t + t * t2 * (first + t8 * (second + t8 * third));

    double degrees = 22.5 * turns + radians * (180 / M_PI);
    double side = copysign(1, x + 0.0); /* The sum turns -0 into 0. */
    double angle = across < up ? 90 - side * degrees : 90 - side * 90 + side * degrees;
    return high == 0 ? 0 : copysign(angle, y);
}

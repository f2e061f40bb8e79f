#include "frame/unpack.h"

#include <string.h>

/* copy_row is memcpy for a row whose destination is in no cache. The sanitizers cannot check
 * assembly, so they get the plain version. */
#if defined __x86_64__ && !defined __SANITIZE_ADDRESS__ && !defined __SANITIZE_THREAD__

#include <cpuid.h>

enum { ERMS_BIT = 1 << 9, FEWEST_STRING_BYTES = 1024 };

static bool has_fast_strings;

__attribute__((constructor)) static void detect_fast_strings(void)
{
    unsigned a, features, c, d;
    has_fast_strings = __get_cpuid_count(7, 0, &a, &features, &c, &d) && features & ERMS_BIT;
}

/* The string instruction writes whole cache lines without reading them first. memcpy keeps it for
 * longer copies, since it cannot know that the lines are cold. */
/* NOLINTNEXTLINE(readability-non-const-parameter): the assembly writes to it. */
static void copy_row(uint8_t *out, const uint8_t *in, size_t bytes)
{
    if (has_fast_strings && bytes >= FEWEST_STRING_BYTES)
        __asm__ volatile("rep movsb" : "+D"(out), "+S"(in), "+c"(bytes) : : "memory");
    else
        memcpy(out, in, bytes);
}

#else

static void copy_row(uint8_t *out, const uint8_t *in, size_t bytes)
{
    memcpy(out, in, bytes);
}

#endif

static const struct {
    uint8_t pixels, bytes;
} groups[PACKING_COUNT] = {
    [PACKING_BYTES] = {1, 1},      [PACKING_RGBX] = {1, 4},      [PACKING_BGRX] = {1, 4},
    [PACKING_XRGB] = {1, 4},       [PACKING_XBGR] = {1, 4},      [PACKING_RGB_WORDS] = {1, 6},
    [PACKING_EVEN_BYTES] = {1, 2}, [PACKING_ODD_BYTES] = {1, 2}, [PACKING_RGB] = {1, 3},
    [PACKING_BGR] = {1, 3},        [PACKING_WORDS] = {1, 2},     [PACKING_SWAPPED_WORDS] = {1, 2},
    [PACKING_MIPI_10] = {4, 5},    [PACKING_MIPI_12] = {2, 3},   [PACKING_STREAM_10] = {4, 5},
    [PACKING_PFNC_10] = {4, 5},    [PACKING_PFNC_12] = {2, 3},   [PACKING_PFNC_14] = {4, 7},
    [PACKING_GIGE_10] = {2, 3},    [PACKING_GIGE_12] = {2, 3},
};

uint32_t packing_group_pixels(enum packing packing)
{
    return groups[packing].pixels;
}

uint32_t packing_row_bytes(enum packing packing, uint32_t width)
{
    return (width + groups[packing].pixels - 1) / groups[packing].pixels * groups[packing].bytes;
}

static unsigned luma_of(unsigned red, unsigned green, unsigned blue)
{
    return (77 * red + 150 * green + 29 * blue + 128) >> 8;
}

unsigned unpack_value(enum packing packing, const uint8_t *row, size_t x)
{
    const uint8_t *b = row + x / groups[packing].pixels * groups[packing].bytes;
    size_t i = x % groups[packing].pixels;
    switch (packing) {
    case PACKING_ODD_BYTES:
        return b[1];
    case PACKING_RGB:
    case PACKING_RGBX:
        return luma_of(b[0], b[1], b[2]);
    case PACKING_BGR:
    case PACKING_BGRX:
        return luma_of(b[2], b[1], b[0]);
    case PACKING_XRGB:
        return luma_of(b[1], b[2], b[3]);
    case PACKING_XBGR:
        return luma_of(b[3], b[2], b[1]);
    case PACKING_RGB_WORDS:
        return luma_of(256U * b[1] + b[0], 256U * b[3] + b[2], 256U * b[5] + b[4]);
    case PACKING_WORDS:
        return 256U * b[1] + b[0];
    case PACKING_SWAPPED_WORDS:
        return 256U * b[0] + b[1];
    case PACKING_MIPI_10:
        return 4U * b[i] + ((unsigned)b[4] >> 2 * i & 3);
    case PACKING_MIPI_12:
        return 16U * b[i] + ((unsigned)b[2] >> 4 * i & 15);
    case PACKING_STREAM_10:
        return (256U * b[i] + b[i + 1]) >> (6 - 2 * i) & 1023;
    case PACKING_PFNC_10:
        return (256U * b[i + 1] + b[i]) >> 2 * i & 1023;
    case PACKING_PFNC_12:
        return (256U * b[i + 1] + b[i]) >> 4 * i & 4095;
    case PACKING_PFNC_14: {
        uint64_t stream = 0;
        memcpy(&stream, b, 7);
        return (unsigned)(stream >> 14 * i & 16383);
    }
    case PACKING_GIGE_10:
        return 4U * b[2 * i] + ((unsigned)b[1] >> 4 * i & 3);
    case PACKING_GIGE_12:
        return 16U * b[2 * i] + ((unsigned)b[1] >> 4 * i & 15);
    default:
        return b[0];
    }
}

static bool has_vectors(void)
{
#ifdef __x86_64__
    return __builtin_cpu_supports("ssse3");
#else
    return true;
#endif
}

void unpack_row(enum packing packing, unsigned shift, const uint8_t *in, size_t width, uint8_t *out)
{
    if (packing == PACKING_BYTES || (packing == PACKING_WORDS && shift == 0)) {
        copy_row(out, in, width * groups[packing].bytes);
        return;
    }

    size_t x = has_vectors() ? unpack_vectors(packing, shift, in, width, out) : 0;
    for (; x < width; x++) {
        unsigned value = unpack_value(packing, in, x);
        if (packing >= PACKING_WORDS)
            memcpy(out + 2 * x, &(uint16_t){(uint16_t)(value >> shift)}, 2);
        else
            out[x] = (uint8_t)value;
    }
}

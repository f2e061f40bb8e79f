/* PGM files, binary and plain; and what is none, which is another type or raw frames. */
#include <string.h>

#include "imageio/pgm.h"
#include "imageio/recording_reader.h"
#include "test/fuzz/fuzz.h"
#include "test/fuzz/images.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    enum image_container container;
    struct error err;
    if (!image_recognise(data, size, IMAGE_FOR_VALUES, &container, &err))
        REQUIRE(!image_recognise(data, size, IMAGE_AS_MASK, &container, &err));
    bool is_hdf5 = size >= strlen(HDF5_MAGIC) && memcmp(data, HDF5_MAGIC, strlen(HDF5_MAGIC)) == 0;
    if (container != CONTAINER_Y4M && !is_hdf5 && !container_needs_decoder(container))
        images_read(data, size, container == CONTAINER_PGM ? pgm_parse_header : NULL);
    return 0;
}

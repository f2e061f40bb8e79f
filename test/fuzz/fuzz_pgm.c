/* PGM files, binary and plain; and what is none, which is another type or raw frames. */
#include "imageio/pgm.h"
#include "test/fuzz/fuzz.h"
#include "test/fuzz/images.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    enum image_container container;
    struct error err;
    if (!image_recognise(data, size, IMAGE_FOR_VALUES, &container, &err))
        REQUIRE(!image_recognise(data, size, IMAGE_AS_MASK, &container, &err));
    if (container != CONTAINER_Y4M && !container_needs_decoder(container))
        images_read(data, size, container == CONTAINER_PGM ? pgm_parse_header : NULL);
    return 0;
}

/* Y4M files. */
#include "imageio/y4m.h"
#include "test/fuzz/fuzz.h"
#include "test/fuzz/images.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    enum image_container container;
    struct error err;
    if (image_recognise(data, size, IMAGE_FOR_VALUES, &container, &err) &&
        container == CONTAINER_Y4M)
        images_read(data, size, y4m_parse_header);
    return 0;
}

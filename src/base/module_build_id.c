#include "base/module.h"

const char module_build_id[] = BUILD_ID;

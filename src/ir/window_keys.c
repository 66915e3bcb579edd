#include "ir/window_keys.h"

const WindowKeys gather_keys = {KEY_OFFSET_DIMS, KEY_COLLAPSED_SLICE_DIMS,
                                KEY_OPERAND_BATCHING_DIMS, KEY_START_INDICES_BATCHING_DIMS,
                                KEY_START_INDEX_MAP};

const WindowKeys scatter_keys = {KEY_UPDATE_WINDOW_DIMS, KEY_INSERTED_WINDOW_DIMS,
                                 KEY_INPUT_BATCHING_DIMS, KEY_SCATTER_INDICES_BATCHING_DIMS,
                                 KEY_SCATTER_DIMS_TO_OPERAND_DIMS};

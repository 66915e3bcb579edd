#include "export/model.h"

Status export_module(Module *module, CompileOptions compile, const ExportOptions *options,
                     Export *result, Error *error)
{
    Model model = {.arena = module->arena};
    compile.engine = compile.engine == ENGINE_AUTO ? ENGINE_AUTO : ENGINE_COMPILED;
    compile.is_standalone = true;
    TRY(refuse_pipelines(module, error));
    TRY(compile_module(module, &compile, &model.program, error));
    TRY(refuse_what_needs_plait(model.program, error));
    TRY(name_model(&model, options, error));
    place_slots(&model);
    *result = (Export){.source.arena = model.arena, .header.arena = model.arena};
    result->weights = place_constants(&model, options->weights);
    result->weights_size = (size_t)model.weights_bytes;
    const char *steps = print_steps(&model);
    print_header(&result->header, &model);
    print_source(&result->source, &model, steps);
    return OK;
}

#include "explain/explain.h"

#include "explain/json.h"
#include "explain/page.h"
#include "explain/pipeline.h"
#include "explain/text.h"

#include <string.h>

static void write_source(Text *text, const Program *program)
{
    VEC(const KernelSource *) sources = {0};
    for (int at = 0; at < program->kernels.count; at++) {
        const KernelSource *source = &program->kernels.items[at].source;
        bool is_new = true;
        FOR_EACH (earlier, sources)
            is_new &= strcmp(earlier->digest.hex, source->digest.hex) != 0;
        if (is_new)
            vec_push(text->arena, &sources, source);
    }
    emit_unit(text, sources.items, sources.count, &program->target);
}

void explain_program(Text *text, const Program *program, ExplainFormat format)
{
    switch (format) {
    case EXPLAIN_TEXT:
    case EXPLAIN_SCHEDULES: explain_as_text(text, program, format == EXPLAIN_SCHEDULES); break;
    case EXPLAIN_JSON: explain_as_json(text, program); break;
    case EXPLAIN_SOURCE: write_source(text, program); break;
    case EXPLAIN_HTML: explain_as_page(text, program); break;
    case EXPLAIN_PLACES: explain_places(text, program); break;
    }
}

#include "explain/page.h"

#include "base/quote.h"
#include "explain/json.h"

#include <string.h>

/* page/page.html with its style and scripts inside, which cmake/parts/page.cmake writes. */
static const unsigned char page[] = {
#include "page.inc"
};

static const char data_mark[] = "<!-- data -->";

/* The user's names reach the page only as JSON strings, in which no `<` is left. */
void explain_as_page(Text *text, const Program *program)
{
    const char *start = (const char *)page, *mark = strstr(start, data_mark);
    ENSURE(text->arena, mark);
    text_append(text, start, (size_t)(mark - start));
    text_add(text, "<script type=\"application/json\" id=\"report\">");
    explain_as_json(text, program);
    text_add(text, "</script>\n<script type=\"application/json\" id=\"code\">[");
    FOR_EACH (kernel, program->kernels) {
        text_add(text, kernel_at ? ",\n" : "");
        text_add_json(text, kernel.source.code);
    }
    text_add(text, "]</script>");
    text_add(text, mark + strlen(data_mark));
}

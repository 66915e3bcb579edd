#include "support/hand_kernel.h"

#include "support/unit.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

HandKernel *hand_kernel(Arena *arena, int lanes)
{
    HandKernel *hand = NEW(arena, HandKernel);
    *hand = (HandKernel){arena, {.arena = arena}, {.lanes = lanes}, &hand->kernel.body};
    hand->kernel.task = index_variable(&hand->pool, 0, INT32_MAX, NULL);
    hand->kernel.lane = index_variable(&hand->pool, 0, lanes - 1, NULL);
    return hand;
}

KernelBuffer *hand_buffer(HandKernel *hand, Element element, bool is_written)
{
    KernelBuffer buffer = {element, is_written, .argument = hand->kernel.buffers.count};
    vec_push(hand->arena, &hand->kernel.buffers, COPY_ARRAY(hand->arena, &buffer, 1));
    return vec_last(hand->kernel.buffers);
}

Instr *hand_add(HandKernel *hand, Instr instr)
{
    instr.id = hand->kernel.instr_count++;
    vec_push(hand->arena, hand->block, COPY_ARRAY(hand->arena, &instr, 1));
    return vec_last(*hand->block);
}

Instr *hand_constant(HandKernel *hand, Element element, bool is_vector, uint64_t bits)
{
    return hand_add(
        hand,
        (Instr){.kind = INSTR_CONSTANT, .element = element, .is_vector = is_vector, .bits = bits});
}

Instr *hand_load(HandKernel *hand, const KernelBuffer *buffer, bool is_vector, const Index *index)
{
    return hand_add(hand, (Instr){.kind = INSTR_LOAD,
                                  .element = buffer->element,
                                  .is_vector = is_vector,
                                  .buffer = buffer,
                                  .index = index,
                                  .is_contiguous = is_vector});
}

Instr *hand_store(HandKernel *hand, const KernelBuffer *buffer, const Index *index,
                  const Instr *value)
{
    return hand_add(hand, (Instr){.kind = INSTR_STORE,
                                  .element = buffer->element,
                                  .is_vector = value->is_vector,
                                  .args = {value},
                                  .buffer = buffer,
                                  .index = index,
                                  .is_contiguous = value->is_vector});
}

const Index *hand_loop(HandKernel *hand, int64_t trips)
{
    Instr *loop = hand_add(hand, (Instr){.kind = INSTR_LOOP,
                                         .index = index_constant(&hand->pool, 0),
                                         .end = index_constant(&hand->pool, trips)});
    hand->block = &loop->body;
    return index_variable(&hand->pool, 0, trips - 1, loop);
}

Target target_for(Isa isa)
{
    return (Target){.isa = isa,
                    .vector_bytes = isa == ISA_AVX512 ? 64
                                    : isa == ISA_AVX2 ? 32
                                                      : 16,
                    .has_fma = isa != ISA_SSE2 && isa != ISA_GENERIC};
}

int host_targets(Target targets[4])
{
    int count = 0;
#if defined(__x86_64__)
    if (__builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw"))
        targets[count++] = target_for(ISA_AVX512);
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        targets[count++] = target_for(ISA_AVX2);
    targets[count++] = target_for(ISA_SSE2);
#elif defined(__aarch64__)
    targets[count++] = target_for(ISA_NEON);
#endif
    targets[count++] = target_for(ISA_GENERIC);
    return count;
}

bool has_command(const char *name)
{
    char command[128];
    snprintf(command, sizeof command, "command -v %s > /dev/null", name);
    return system(command) == 0;
}

void *hand_compile(Arena *arena, const Toolchain *toolchain, Sources sources, KernelEntry **entries)
{
    Text unit = {.arena = arena}, command = {.arena = arena};
    emit_c_unit(&unit, sources.items, sources.count, &toolchain->target);
    char *folder = arena_printf(arena, "%s/plait-kernels-XXXXXX", P_tmpdir);
    assert_non_null(mkdtemp(folder));
    const char *source = arena_printf(arena, "%s/unit.c", folder);
    const char *output = arena_printf(arena, "%s/unit.so", folder);
    FILE *file = fopen(source, "w");
    assert_non_null(file);
    fputs(text_string(&unit), file);
    assert_int_equal(fclose(file), 0);

    text_add(&command, toolchain->command);
    for (const char *const *flag = emit_c_flags(&toolchain->target); *flag; flag++)
        text_printf(&command, " %s", *flag);
    text_printf(&command, " -Werror -fPIC %s -o %s %s", source, output,
                entries ? "-shared -lm" : "-c");
    if (system(text_string(&command)) != 0)
        fail_msg("failed: %s", text_string(&command));
    void *library = entries ? dlopen(output, RTLD_NOW) : NULL;
    if (entries && !library)
        fail_msg("%s", dlerror());
    for (int k = 0; entries && k < sources.count; k++) {
        entries[k] = (KernelEntry *)dlsym(library, sources.items[k]->symbol);
        assert_non_null(entries[k]);
    }
    assert_int_equal(unlink(source) | unlink(output) | rmdir(folder), 0);
    return library;
}

void *hand_memory(Arena *arena, size_t bytes)
{
    char *memory = NEW_ARRAY(arena, char, bytes + BUFFER_ALIGNMENT);
    return memory + (-(uintptr_t)memory % BUFFER_ALIGNMENT);
}

#include "backend/cpu/target.h"

#include "backend/host.h"
#include "base/vec.h"

#include <stdlib.h>
#include <string.h>

#if defined(__x86_64__)
#include <cpuid.h>
#else
#include <sys/auxv.h>
#endif

/* From the least preferred to the most. */
static const struct {
    const char *name;
    Target target;
} instruction_sets[] = {
    {"generic", {.isa = ISA_GENERIC, .vector_bytes = 16, .vector_registers = 16}},
    {"sse2", {.isa = ISA_SSE2, .vector_bytes = 16, .vector_registers = 16}},
    {"avx2", {.isa = ISA_AVX2, .vector_bytes = 32, .vector_registers = 16, .has_fma = true}},
    {"avx512", {.isa = ISA_AVX512, .vector_bytes = 64, .vector_registers = 32, .has_fma = true}},
    {"neon", {.isa = ISA_NEON, .vector_bytes = 16, .vector_registers = 32, .has_fma = true}},
};

#if defined(__x86_64__)
/* Older versions of clang do not know F16C by name in __builtin_cpu_supports. */
static bool host_has_f16c(void)
{
    unsigned eax, ebx, ecx, edx;
    return __get_cpuid(1, &eax, &ebx, &ecx, &edx) && (ecx & bit_F16C);
}
#endif

/* Covers every extension that emit_c_flags turns on. */
static bool host_runs(Isa isa)
{
    switch (isa) {
#if defined(__x86_64__)
    case ISA_AVX512:
        return host_runs(ISA_AVX2) && __builtin_cpu_supports("avx512f") &&
               __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw") &&
               __builtin_cpu_supports("avx512dq");
    case ISA_AVX2:
        return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && host_has_f16c();
    case ISA_SSE2:
#elif defined(__aarch64__)
    case ISA_NEON:
#endif
    case ISA_GENERIC: return true;
    default: return false;
    }
}

/* Where the system does not tell, the sizes are those of a modest recent core. */
static void find_caches(Target *target)
{
    enum { MOST_CACHES = 8 };
    int64_t bytes[] = {32 << 10, 512 << 10, 8 << 20};
    for (int at = 0; at < MOST_CACHES; at++) {
        const char *folder = "/sys/devices/system/cpu/cpu0/cache/index";
        char level[16], type[16], size[32], *unit;
        host_read_line(level, sizeof level, "%s%d/level", folder, at);
        if (level[0] < '1' || level[0] > '3')
            break;
        host_read_line(type, sizeof type, "%s%d/type", folder, at);
        host_read_line(size, sizeof size, "%s%d/size", folder, at);
        int64_t kibibytes = strtoll(size, &unit, 10);
        if (type[0] != 'I' && kibibytes > 0 && *unit == 'K')
            bytes[level[0] - '1'] = kibibytes << 10;
    }
    target->l1_bytes = bytes[0];
    target->l2_bytes = bytes[1];
    target->l3_bytes = bytes[2];
}

Status cpu_find_target(const char *isa, Target *target, Error *error)
{
    for (int at = COUNT_OF(instruction_sets) - 1; at >= 0; at--) {
        bool runs = host_runs(instruction_sets[at].target.isa);
        if (isa ? strcmp(isa, instruction_sets[at].name) != 0 : !runs)
            continue;
        if (!runs)
            return fail(error, ERR_UNSUPPORTED, "PLAIT_ISA: this processor cannot run %s", isa);
        *target = instruction_sets[at].target;
        find_caches(target);
        return OK;
    }
    return fail(error, ERR_INVALID,
                "PLAIT_ISA must be generic, sse2, avx2, avx512 or neon, not '%s'", isa);
}

Status cpu_name_target(const char *isa, Target *target, Error *error)
{
    for (int at = 0; at < COUNT_OF(instruction_sets); at++) {
        if (strcmp(isa, instruction_sets[at].name) != 0)
            continue;
        *target = instruction_sets[at].target;
        find_caches(target);
        return OK;
    }
    return fail(error, ERR_INVALID,
                "the instruction set must be generic, sse2, avx2, avx512 or neon, not '%s'", isa);
}

void cpu_write_model(Text *text)
{
    static const char *const fields[] = {"\nmodel name", "\ncpu family", "\nmodel\t",
                                         "\nCPU implementer", "\nCPU part"};
    char facts[2048];
    host_read_line(facts, sizeof facts, "/proc/cpuinfo");
    text_add(text, "cpu");
    for (int at = 0; at < COUNT_OF(fields); at++) {
        const char *line = strstr(facts, fields[at]), *colon = line ? strchr(line, ':') : NULL;
        if (colon)
            text_append(text, colon + 1, strcspn(colon + 1, "\n"));
    }
}

Digest cpu_features(void)
{
#if defined(__x86_64__)
    /* The registers that are left out name the core, or hold fixes that come with microcode. */
    unsigned words[7] = {0}, other;
    __get_cpuid(1, &other, &other, &words[0], &words[1]);
    __get_cpuid_count(7, 0, &other, &words[2], &words[3], &other);
    __get_cpuid_count(7, 1, &words[4], &other, &other, &other);
    __get_cpuid(0x80000001, &other, &other, &words[5], &words[6]);
#else
    unsigned long words[] = {getauxval(AT_HWCAP), getauxval(AT_HWCAP2)};
#endif
    return digest_bytes(words, sizeof words);
}

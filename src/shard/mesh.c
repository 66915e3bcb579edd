#include "shard/mesh.h"

#include "base/hash.h"

#include <string.h>

static int largest_cut_below(IntVec cuts, int bound)
{
    int largest = 1;
    FOR_EACH (cut, cuts)
        if (cut < bound && cut > largest)
            largest = cut;
    return largest;
}

static bool find_digits(Mesh *mesh, IntVec cuts)
{
    for (int stride = mesh->size; stride > 1;) {
        int cut = largest_cut_below(cuts, stride);
        if (stride % cut)
            return false;
        for (int prime = 2; stride > cut; prime++)
            while (stride / cut % prime == 0) {
                stride /= prime;
                mesh->radices[mesh->digit_count] = prime;
                mesh->strides[mesh->digit_count++] = stride;
            }
    }
    return true;
}

static bool is_same_mesh(const Mesh *known, const Mesh *mesh, const int *devices)
{
    if (known->size != mesh->size ||
        memcmp(known->radices, mesh->radices, sizeof mesh->radices) != 0)
        return false;
    for (int position = 0; position < mesh->size; position++)
        if (known->devices[position] != (devices ? devices[position] : position))
            return false;
    return true;
}

Mesh *fleet_mesh(Fleet *fleet, const int *devices, int size, IntVec cuts)
{
    Mesh mesh = {.size = size, .has_all = size == fleet->partitions, .is_plain = true};
    if (!find_digits(&mesh, cuts))
        return NULL;
    FOR_EACH (known, fleet->meshes)
        if (is_same_mesh(known, &mesh, devices))
            return known;
    int *listed = NEW_ARRAY(fleet->arena, int, size);
    int *positions = NEW_ARRAY(fleet->arena, int, fleet->partitions);
    memset(positions, -1, (size_t)fleet->partitions * sizeof *positions);
    for (int position = 0; position < size; position++) {
        listed[position] = devices ? devices[position] : position;
        positions[listed[position]] = position;
        mesh.is_plain &= listed[position] == position;
    }
    mesh.devices = listed;
    mesh.positions = positions;
    vec_push(fleet->arena, &fleet->meshes, COPY_ARRAY(fleet->arena, &mesh, 1));
    return vec_last(fleet->meshes);
}

Digits mesh_axis(const Mesh *mesh, int stride, int size)
{
    Digits digits = {0};
    for (int digit = 0; digit < mesh->digit_count; digit++)
        if (mesh->strides[digit] >= stride && mesh->strides[digit] < stride * size)
            digits_push(&digits, digit);
    return digits;
}

void mesh_name_axis(Mesh *mesh, Digits axis)
{
    if (axis.count)
        mesh->axis_ends |= 1U << vec_last(axis);
}

Literal fleet_rows(const Fleet *fleet, const int *partitions, int rows, int columns)
{
    int64_t shape[] = {(int64_t)rows * fleet->replicas, columns}, count = (int64_t)rows * columns;
    int64_t *devices = NEW_ARRAY(fleet->arena, int64_t, count * fleet->replicas);
    for (int64_t at = 0; at < count * fleet->replicas; at++)
        devices[at] = at / count * fleet->partitions + partitions[at % count];
    return literal_of(type_tensor(fleet->arena, ELEMENT_I64, 2, shape), devices);
}

typedef struct Teams {
    const Mesh *mesh;
    Digits digits;
    Literal rows;
} Teams;

static bool are_same_teams(const void *entry, const void *key)
{
    const Teams *a = entry, *b = key;
    return a->mesh == b->mesh && a->digits.count == b->digits.count &&
           digits_in_common(a->digits, b->digits) == a->digits.count;
}

Literal fleet_teams(Fleet *fleet, const Mesh *mesh, Digits digits)
{
    Teams sought = {mesh, digits, .rows = {.data = NULL}};
    uint64_t hash = hash_bytes(hash_pointer(0, mesh), digits.items, (size_t)digits.count);
    const Teams *known = table_find(&fleet->teams, hash, are_same_teams, &sought);
    if (known)
        return known->rows;
    int size = digits_product(mesh, digits), count = 0;
    int *members = NEW_ARRAY(fleet->arena, int, mesh->size);
    for (int first = 0; first < mesh->size; first++)
        for (int member = 0; member < size && !digits_read(mesh, digits, first); member++)
            members[count++] = mesh->devices[digits_write(mesh, digits, first, member)];
    sought.rows = fleet_rows(fleet, members, mesh->size / size, size);
    table_add(fleet->arena, &fleet->teams, hash, COPY_ARRAY(fleet->arena, &sought, 1));
    return sought.rows;
}

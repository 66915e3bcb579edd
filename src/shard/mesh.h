/* The devices of one program, and the meshes over them. */
#ifndef PLAIT_SHARD_MESH_H
#define PLAIT_SHARD_MESH_H

#include "base/table.h"
#include "shard/sharding.h"

/* A mesh lists partitions, and each replica has a copy of it. */
typedef struct Fleet {
    Arena *arena; /* the module's */
    int replicas, partitions;
    VEC(Mesh *) meshes;
    Table teams;
} Fleet;

static inline int fleet_size(const Fleet *fleet)
{
    return fleet->replicas * fleet->partitions;
}

/* The mesh of `size` distinct partitions, or of the first `size` if `devices` is NULL, that has a
 * digit end at each of the strides in `cuts`. Gives NULL unless they divide each other and `size`.
 */
Mesh *fleet_mesh(Fleet *fleet, const int *devices, int size, IntVec cuts);

/* The digits of the axis with that stride and size, both ends of which are cuts. */
Digits mesh_axis(const Mesh *mesh, int stride, int size);

/* Records that `axis` has a name, so that a caller can be given a sharding over it. */
void mesh_name_axis(Mesh *mesh, Digits axis);

/* A matrix of devices from rows of partitions, which are repeated for each replica. */
Literal fleet_rows(const Fleet *fleet, const int *partitions, int rows, int columns);

/* The teams whose members differ only in `digits`, each in the order of the number that those
 * spell. Made once, however many collectives ask. */
Literal fleet_teams(Fleet *fleet, const Mesh *mesh, Digits digits);

#endif

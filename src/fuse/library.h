/* Inside the fuser: keeping large products in the form that a device's library takes.
 *
 * Such a library is several times as fast as a generated kernel, so it pays to store an operand
 * that is no strided matrix, and to leave to the next kernel all but a bias, an addend and a ReLU.
 */
#ifndef PLAIT_FUSE_LIBRARY_H
#define PLAIT_FUSE_LIBRARY_H

#include "fuse/anchor.h"

/* For a ROLE_MATMUL whose operands are decided. Does nothing unless it goes to the library. */
void library_take_product(Fuser *fuser, const Node *dot);

/* Takes `node` into the epilogue of such a product if it can, and says so. `is_only_use` is for its
 * first two operands. */
bool library_take_epilogue(Fuser *fuser, const Node *node, const bool *is_only_use);

/* Whether an anchor that is alone in its group may join a product. Others pass NULL. */
bool library_admits(const Fuser *fuser, const Anchor *product, const Anchor *epilogue);

#endif

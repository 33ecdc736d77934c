// The flags of BLAS routines, as scoped enums.
#pragma once

#include <caldgemm/caldgemm.h>

namespace caldgemm {

enum class Layout { row_major = CALDGEMM_ROW_MAJOR, col_major = CALDGEMM_COL_MAJOR };
enum class Transpose { no = CALDGEMM_NO_TRANS, yes = CALDGEMM_TRANS, conjugate = CALDGEMM_CONJ_TRANS };
enum class Uplo { upper = CALDGEMM_UPPER, lower = CALDGEMM_LOWER };
enum class Diag { non_unit = CALDGEMM_NON_UNIT, unit = CALDGEMM_UNIT };
// The side on which the triangular or symmetric matrix multiplies.
enum class Side { left = CALDGEMM_LEFT, right = CALDGEMM_RIGHT };

}  // namespace caldgemm

//! Large triangular factors. faer does the arithmetic, on blocks whose sizes depend on the matrix
//! alone, so that the number of threads changes nothing.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt::factor::{cholesky_in_place, cholesky_in_place_scratch};
use faer::linalg::matmul::matmul;
use faer::linalg::matmul::triangular::{self, BlockStructure};
use faer::linalg::triangular_solve::{
    solve_lower_triangular_in_place, solve_upper_triangular_in_place,
};
use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{Accum, Mat, MatMut, MatRef, Par};
use nalgebra::DMatrix;
use rayon::prelude::*;

/// Rows or columns that one thread takes at a time.
const BLOCK: usize = 256;
/// Columns of a sparse factor that are multiplied together, over all the rows that any one needs.
const SPARSE_COLUMNS: usize = 64;

pub(super) fn view(matrix: &DMatrix<f64>) -> MatRef<'_, f64> {
    MatRef::from_column_major_slice(matrix.as_slice(), matrix.nrows(), matrix.ncols())
}

pub(super) fn view_mut(matrix: &mut DMatrix<f64>) -> MatMut<'_, f64> {
    let (rows, columns) = matrix.shape();
    MatMut::from_column_major_slice_mut(matrix.as_mut_slice(), rows, columns)
}

/// Calls `work` on all cores with each block of columns, and the index of its first.
fn for_each_block(mut rest: MatMut<f64>, work: impl Fn(usize, MatMut<f64>) + Sync) {
    let mut blocks = Vec::new();
    while rest.ncols() > 0 {
        let width = rest.ncols().min(BLOCK);
        let (block, after) = rest.split_at_col_mut(width);
        blocks.push(block);
        rest = after;
    }
    let blocks = blocks.into_par_iter().with_max_len(1).enumerate();
    blocks.for_each(|(index, block)| work(index * BLOCK, block));
}

/// Replaces the lower triangle by its Cholesky factor L. None unless it is positive definite.
pub(super) fn factorise(matrix: MatMut<f64>) -> Option<()> {
    let size = matrix.nrows();
    if size <= BLOCK {
        let room = cholesky_in_place_scratch::<f64>(size, Par::Seq, Default::default());
        let mut buffer = MemBuffer::new(room);
        let stack = MemStack::new(&mut buffer);
        let outcome = cholesky_in_place(
            matrix,
            Default::default(),
            Par::Seq,
            stack,
            Default::default(),
        );
        return outcome.ok().map(drop);
    }
    let (mut top, _, mut below, mut bottom) = matrix.split_at_mut(size / 2, size / 2);
    factorise(top.rb_mut())?;
    for_each_block(below.rb_mut().transpose_mut(), |_, rows| {
        solve_lower_triangular_in_place(top.rb(), rows, Par::Seq);
    });
    for_each_block(bottom.rb_mut(), |first, columns| {
        let later = below.rb().get(first.., ..);
        let diagonal_rows = later.get(..columns.ncols(), ..).transpose();
        matmul(
            columns.get_mut(first.., ..),
            Accum::Add,
            later,
            diagonal_rows,
            -1.0,
            Par::Seq,
        );
    });
    factorise(bottom)
}

/// Replaces L, in the lower triangle, by L⁻¹, and the rest by zeros.
pub(super) fn invert(mut factor: MatMut<f64>) {
    let size = factor.nrows();
    if size <= BLOCK {
        let mut inverse = Mat::identity(size, size);
        solve_lower_triangular_in_place(factor.rb(), inverse.as_mut(), Par::Seq);
        return factor.copy_from(inverse);
    }
    // The corner of the inverse is −L₂₂⁻¹·L₂₁·L₁₁⁻¹.
    let (top, mut above, mut below, bottom) = factor.split_at_mut(size / 2, size / 2);
    for_each_block(below.rb_mut(), |_, mut columns| {
        solve_lower_triangular_in_place(bottom.rb(), columns.rb_mut(), Par::Seq);
        columns *= faer::Scale(-1.0);
    });
    for_each_block(below.transpose_mut(), |_, rows| {
        solve_upper_triangular_in_place(top.rb().transpose(), rows, Par::Seq);
    });
    above.fill(0.0);
    rayon::join(|| invert(top), || invert(bottom));
}

/// Adds the lower triangle of rowsᵀ·rows, among the first `width` columns. Both tables lie row after
/// row, `step` apart.
pub fn add_gram(rows: &[f64], width: usize, step: usize, sums: &mut [f64]) {
    let rows = MatRef::from_column_major_slice_with_stride(rows, width, rows.len() / step, step);
    triangular::matmul(
        MatMut::from_column_major_slice_with_stride_mut(sums, width, width, step),
        BlockStructure::TriangularUpper,
        Accum::Add,
        rows,
        BlockStructure::Rectangular,
        rows.transpose(),
        BlockStructure::Rectangular,
        1.0,
        Par::Seq,
    );
}

/// leftᵀ·right, on one core.
pub fn cross(left: &DMatrix<f64>, right: &DMatrix<f64>) -> DMatrix<f64> {
    product(view(left).transpose(), view(right))
}

/// left·right, on one core.
pub fn times(left: &DMatrix<f64>, right: &DMatrix<f64>) -> DMatrix<f64> {
    product(view(left), view(right))
}

fn product(left: MatRef<f64>, right: MatRef<f64>) -> DMatrix<f64> {
    let mut product = DMatrix::zeros(left.nrows(), right.ncols());
    matmul(
        view_mut(&mut product),
        Accum::Replace,
        left,
        right,
        1.0,
        Par::Seq,
    );
    product
}

/// Takes out of `vectors` what the orthonormal `basis` spans.
pub(super) fn project_out(basis: MatRef<f64>, vectors: MatMut<f64>) {
    /// A vector that keeps less of its length has lost digits, and goes a second time.
    const SAFE_SHARE: f64 = 0.1;
    for_each_block(vectors, |_, mut some| {
        let mut along = Mat::zeros(basis.ncols(), some.ncols());
        for _ in 0..2 {
            matmul(
                along.as_mut(),
                Accum::Replace,
                basis.transpose(),
                some.rb(),
                1.0,
                Par::Seq,
            );
            matmul(some.rb_mut(), Accum::Add, basis, &along, -1.0, Par::Seq);
            let is_safe =
                |j: usize| some.rb().col(j).norm_l2() > SAFE_SHARE * along.col(j).norm_l2();
            if (0..along.ncols()).all(is_safe) {
                break;
            }
        }
    });
}

/// lower·right, for a lower triangular matrix.
pub fn lower_times(lower: &DMatrix<f64>, right: &DMatrix<f64>) -> DMatrix<f64> {
    let mut product = DMatrix::zeros(right.nrows(), right.ncols());
    for_each_block(view_mut(&mut product).transpose_mut(), |first, rows| {
        let end = first + rows.ncols();
        let left = view(lower).get(first..end, ..end);
        let right = view(right).get(..end, ..);
        matmul(
            rows.transpose_mut(),
            Accum::Replace,
            left,
            right,
            1.0,
            Par::Seq,
        );
    });
    product
}

/// lowerᵀ·right.
pub fn upper_times(lower: &DMatrix<f64>, right: &DMatrix<f64>) -> DMatrix<f64> {
    let mut product = DMatrix::zeros(right.nrows(), right.ncols());
    for_each_block(view_mut(&mut product).transpose_mut(), |first, rows| {
        let left = view(lower).get(first.., first..first + rows.ncols());
        let right = view(right).get(first.., ..);
        matmul(
            rows.transpose_mut(),
            Accum::Replace,
            left.transpose(),
            right,
            1.0,
            Par::Seq,
        );
    });
    product
}

/// Replaces each matrix by its product with `lower`. Their columns are mostly zeros outside one run
/// of rows, so those whose runs start close together go together.
pub fn lower_times_each(lower: &DMatrix<f64>, matrices: &mut [DMatrix<f64>]) {
    let size = lower.nrows();
    if size <= BLOCK {
        return matrices
            .par_iter_mut()
            .for_each(|matrix| *matrix = lower * &*matrix);
    }
    let columns = matrices.iter_mut();
    let columns = columns.flat_map(|matrix| matrix.as_mut_slice().chunks_exact_mut(size));
    let mut columns: Vec<&mut [f64]> = columns.collect();
    let start = |column: &[f64]| {
        column
            .iter()
            .position(|&entry| entry != 0.0)
            .unwrap_or(size)
    };
    let end = |column: &[f64]| {
        column
            .iter()
            .rposition(|&entry| entry != 0.0)
            .map(|last| last + 1)
    };
    columns.sort_by_cached_key(|column| start(column));
    columns.par_chunks_mut(SPARSE_COLUMNS).for_each(|some| {
        let first = start(some[0]);
        let Some(end) = some.iter().filter_map(|column| end(column)).max() else {
            return;
        };
        let right = Mat::from_fn(end - first, some.len(), |i, j| some[j][first + i]);
        let left = view(lower).get(first.., first..end);
        let mut product = Mat::zeros(size - first, some.len());
        matmul(product.as_mut(), Accum::Replace, left, right, 1.0, Par::Seq);
        for (index, column) in some.iter_mut().enumerate() {
            column[first..].copy_from_slice(product.col_as_slice(index));
        }
    });
}

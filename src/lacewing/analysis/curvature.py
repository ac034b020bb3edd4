"""The slopes and curvatures of a factored density in its latent unknowns, at many points at once.

They are differences of single terms. No term has two unknowns of one colour, so the cost follows the number of colours.
"""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from lacewing.analysis.factored import Blocks, indicator
from lacewing.common.arrays import Floats, Mask

STEP = 4e-3  # in standard deviations, where the errors of rounding and of truncation are both small
LEAST_CURVATURE = 1e-3  # in units of the scales, which thus grow some thirty times at most in an iteration
LARGEST_DENSE = 12


class Differences:
    def __init__(self, blocks: Blocks) -> None:
        colours, count = blocks.colours(), len(blocks.columns)
        terms, latents = blocks.links.nonzero()
        members = np.full((colours.max() + 1, blocks.density.size), -1)
        members[colours[latents], terms] = latents
        self.singles = colours == np.arange(len(members))[:, None]  # the unknowns that each colour moves
        self.to_latents = indicator(members.ravel(), count)
        meet = (members >= 0).astype(float)
        self.first, self.second = np.nonzero(np.triu(meet @ meet.T, 1))  # colours that share a term
        a, b = members[self.first].ravel(), members[self.second].ravel()
        keys = np.where((a >= 0) & (b >= 0), a * count + b, -1)
        pairs = np.unique(keys[keys >= 0])
        self.rows, self.columns = np.divmod(pairs, count)  # of the entries off the diagonal, in one triangle
        self.to_pairs = indicator(np.where(keys >= 0, np.searchsorted(pairs, keys), -1), len(pairs))

    @property
    def evaluations(self) -> int:
        return 2 * (len(self.singles) + len(self.first))

    def __call__(
        self, terms_at: Callable[[Floats], Floats], at: Floats, centre: Floats, scales: Floats
    ) -> tuple[Floats, Floats, Floats]:
        """The slopes, and the diagonal and other entries of the negative Hessian, all in units of the scales."""

        def around(moved: Mask) -> Floats:
            """The change in each term, by side, move, point and term."""
            moves = STEP * scales * moved[:, None]
            rows = np.array([at + moves, at - moves]).reshape(-1, at.shape[1])
            return terms_at(rows).reshape(2, len(moved), *centre.shape) - centre

        def gathered(changes: Floats, gather: sparse.csr_array) -> Floats:
            return changes.swapaxes(0, 1).reshape(len(at), -1) @ gather

        up, down = around(self.singles)
        bends, others = up + down, np.zeros((len(at), 0))
        if len(self.first):
            both = around(self.singles[self.first] | self.singles[self.second]).sum(axis=0)
            others = gathered(bends[self.first] + bends[self.second] - both, self.to_pairs) / (2 * STEP**2)
        return gathered(up - down, self.to_latents) / (2 * STEP), gathered(-bends, self.to_latents) / STEP**2, others


class DenseBlocks:
    """Negative Hessians made positive definite, as a small matrix for each point and block."""

    def __init__(self, blocks: Blocks, differences: Differences, diagonal: Floats, others: Floats) -> None:
        order = np.argsort(blocks.of_latent, kind="stable")
        self.places = np.empty(len(order), int)
        self.places[order] = np.arange(len(order)) - np.searchsorted(blocks.of_latent[order], blocks.of_latent[order])
        used, self.owners = np.unique(blocks.of_latent, return_inverse=True)
        size, rows, columns = int(blocks.sizes.max()), differences.rows, differences.columns
        matrices = np.tile(np.eye(size), (len(diagonal), len(used), 1, 1))
        matrices[:, self.owners, self.places, self.places] = diagonal
        for i, j in ((rows, columns), (columns, rows)):
            matrices[:, self.owners[i], self.places[i], self.places[j]] = others
        if size == 1:
            self.roots = 1 / np.sqrt(np.maximum(np.abs(matrices), LEAST_CURVATURE))
        else:
            values, vectors = np.linalg.eigh(matrices)
            inverse = vectors / np.clip(np.abs(values), LEAST_CURVATURE**2, 1e8)[..., None, :] @ vectors.mT
            self.roots = np.linalg.cholesky(inverse)
        self.log_pivots = -2 * np.log(self.roots[:, self.owners, self.places, self.places])

    def solve(self, slopes: Floats) -> Floats:
        padded = np.zeros(self.roots.shape[:3])
        padded[:, self.owners, self.places] = slopes
        inner = np.einsum("pbij,pbi->pbj", self.roots, padded)
        return np.einsum("pbij,pbj->pbi", self.roots, inner)[:, self.owners, self.places]

    def offsets(self, nodes: Floats) -> Floats:
        """Where points of the standard normal lie in each block, by node, point and unknown."""
        return np.einsum("plj,nj->npl", self.roots[:, self.owners, self.places], nodes)


class SparseBlocks:
    """The same as one sparse matrix for each point, where blocks are large."""

    def __init__(self, blocks: Blocks, differences: Differences, diagonal: Floats, others: Floats) -> None:
        shape, self.factors = (diagonal.shape[1],) * 2, []
        for own_diagonal, own_others in zip(diagonal, others, strict=True):
            triangle = sparse.csc_array((own_others, (differences.rows, differences.columns)), shape)
            for damping in (0.0, *10.0 ** np.arange(-6, 30)):
                whole = triangle + triangle.T + sparse.diags_array(own_diagonal + damping)
                try:
                    factor = sparse.linalg.splu(
                        whole.tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True}
                    )
                except RuntimeError:  # singular
                    continue
                if (factor.U.diagonal() > 0).all():
                    break
            self.factors.append(factor)
        self.log_pivots = np.log([factor.U.diagonal()[factor.perm_c] for factor in self.factors])

    def solve(self, slopes: Floats) -> Floats:
        return np.array([factor.solve(own) for factor, own in zip(self.factors, slopes, strict=True)])

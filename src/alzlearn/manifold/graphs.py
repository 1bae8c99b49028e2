"""Where the lessons still find the Laplacian."""

from alzlearn.manifold.kernels import normalised_laplacian as normalised_laplacian

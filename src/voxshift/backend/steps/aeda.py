"""Autoencoder-based domain adaptation."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from voxshift.backend.pool import VectorPool
from voxshift.backend.state import ADAPT, State
from voxshift.backend.step import Step
from voxshift.compute.arrays import Floats, blocks
from voxshift.compute.parallel import pytorch
from voxshift.compute.progress import tracking
from voxshift.data.settings import Pools, Positive, Scale

_BATCH = 256
_MOST_ROWS = 20_000  # of each domain, for training
_CODING_STEPS = 40


@dataclass(frozen=True)
class Aeda(Step):
    """Maps the training set into the in-domain space with two encoders and one decoder (Shon, Mun, Kim and Ko, 2017).

    The loss is |x_i - g(f_i(x_i))|^2 + |D a - g(f_o(x_o))|^2. D is a dictionary of in-domain vectors, and a is the
    sparse (lasso) code of an out-of-domain vector's current image; codes and network are estimated in turn. The first
    image is the vector itself, with each domain centred and scaled. A training vector becomes g(f_o(x_o)). The sizes
    and the sparsity weight are ours, since the source of the equations does not give them. It needs PyTorch.
    """

    name = "aeda"
    needs_train = True

    data: Pools = (ADAPT,)
    hidden: Positive = 1000
    rounds: Positive = 2
    epochs: Positive = 20  # in each round
    sparsity: Scale = 0.01
    dictionary: Positive = 1500

    def fit(self, state: State) -> State:
        torch, rng = pytorch(), state.rng()
        source, target = state.pool(), state.pool(self.data)
        outside, inside = (
            torch.from_numpy(((own.embeddings.vectors - own.moments.mean) / _spread(own)).astype(np.float32))
            for own in (source, target)
        )
        size = inside.shape[1]
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(state.seed)
            own_in, own_out, decoder = (torch.nn.Linear(*s) for s in [(size, self.hidden)] * 2 + [(self.hidden, size)])
        own_out.load_state_dict(own_in.state_dict())
        optimiser = torch.optim.Adam([p for layer in (own_in, own_out, decoder) for p in layer.parameters()], 1e-3)
        atoms = inside[rng.permutation(len(inside))[: self.dictionary]]
        sample = image = outside[rng.permutation(len(outside))[:_MOST_ROWS]]
        with tracking("Training AEDA", self.rounds * self.epochs) as advance:
            for _ in range(self.rounds):
                goals = sparse_reconstruction(image, atoms, self.sparsity)
                for _ in range(self.epochs):
                    for rows in np.array_split(rng.permutation(len(sample)), -(-len(sample) // _BATCH)):
                        natives = inside[rng.integers(len(inside), size=len(rows))]
                        loss = (decoder(own_in(natives).tanh()) - natives).square().mean()
                        loss += (decoder(own_out(sample[rows]).tanh()) - goals[rows]).square().mean()
                        optimiser.zero_grad()
                        loss.backward()
                        optimiser.step()
                    advance()
                image = decoder(own_out(sample).tanh()).detach()
        with torch.no_grad():
            moved = torch.cat([decoder(own_out(outside[rows]).tanh()) for rows in blocks(len(outside), 4096)]).numpy()
        vectors: Floats = (moved - moved.mean(axis=0)) * _spread(target) + target.moments.mean
        return replace(state, train=VectorPool(replace(source.embeddings, vectors=vectors))).aligned_with(self.data)


def _spread(pool: Any) -> float:
    return float(np.sqrt(np.mean(np.diag(pool.moments.covariance))))


def sparse_reconstruction(vectors: Any, atoms: Any, sparsity: float) -> Any:
    """D a for the a that minimises |x - D a|^2 / 2 + sparsity |x| |a|_1 with unit atoms, by FISTA on tensors."""
    atoms = atoms / atoms.norm(dim=1, keepdim=True).clamp(min=1e-12)
    step = 1 / float(np.linalg.norm(atoms.numpy(), 2)) ** 2
    limit = step * sparsity * vectors.norm(dim=1, keepdim=True)
    codes = ahead = vectors.new_zeros(len(vectors), len(atoms))
    for iteration in range(_CODING_STEPS):
        moved = ahead + step * (vectors - ahead @ atoms) @ atoms.T
        previous, codes = codes, moved - moved.clamp(-limit, limit)
        ahead = codes + iteration / (iteration + 3) * (codes - previous)
    return codes @ atoms

// Package carry decides what a mission takes over from the one that had its place
// before an amendment. It does no IO.
//
// Each unit gets the cheapest fate that is sound:
//
//   - Kept. The old line is taken over as it is, commit for commit, up to the first
//     entry whose unit has changed in any way. That needs the same starting commit,
//     the same contract, and the same guards, setup and other shared settings.
//   - Proved again. A finished change whose task is the same goes through every gate
//     on the new line. Nobody is paid unless it fails or conflicts there.
//   - Redone. An agent goes on from its change; a command runs again.
//
// An effect is the exception: one that has happened is only ever proved again, and
// once any has started, no other that is new, edited or uncertain starts unasked.
package carry

// Package oracle judges the real program from outside. It has no code of its
// own, and its tests share none with the product.
//
// From a seed they make a small repository and a plan of a few independent
// parts, in which each unit is known to be right or wrong. They run muster on
// it, and hold every report against plain git and bash:
//
//   - No wrong green. In a new clone of the delivered commit, with a new home
//     folder and setup run there, every guard passes, and so does every proof
//     that the plan says must hold.
//   - No right change is blamed. A right unit whose needs were delivered is
//     delivered on its first attempt.
//   - An effect happens once, in a clean checkout of a commit that passes the guards.
//
// MUSTER_FULL=1 runs 1,000 plans, MUSTER_SEED repeats one, and MUSTER_BINARY
// names a program to judge in place of the one built from this checkout.
package oracle

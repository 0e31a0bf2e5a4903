// Package shell reads a bash command without running it, and says which
// programs it starts, with which arguments and in which folder. It looks
// through wrappers (env, sudo, timeout, xargs, npx and the like), bash -c,
// eval, functions, loops and plain variables. Both sides of every branch count
// as run. What only a run could tell, such as another program's output, is
// marked [Unknown].
package shell

package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/muster/muster/mission/setup"
	"github.com/muster/muster/workspace"
	"github.com/muster/muster/workspace/broker"
)

// vaultFlags name the files of the broker's side, which an engine never has.
type vaultFlags struct{ path, keyFile string }

func (a *app) brokerCommand() *cobra.Command {
	var v vaultFlags
	cmd := group("broker", "Keep owners' git credentials and model keys on one service")
	cmd.PersistentFlags().StringVar(&v.path, "vault", "", "the vault's `file`")
	cmd.PersistentFlags().StringVar(&v.keyFile, "key-file", "", "the master key's `file`, which is made with the vault")
	put := group("put", "Add or replace a project, a credential or a model key")
	put.AddCommand(a.putProjectCommand(&v), a.putCredentialCommand(&v), a.putKeyCommand(&v))
	cmd.AddCommand(a.serveCommand(&v), put, a.listVaultCommand(&v), a.rotateCommand(&v))
	return cmd
}

// group returns a command that only holds others.
func group(name, short string) *cobra.Command {
	return &cobra.Command{Use: name, Short: short, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error {
		var names []string
		for _, child := range cmd.Commands() {
			names = append(names, child.Name())
		}
		return usagef("`%s` needs one of: %s", cmd.CommandPath(), strings.Join(names, ", "))
	}}
}

// onVault completes a command that works on the vault. Only one that puts
// something in makes a vault, so that a mistyped path is not served as empty.
func (a *app) onVault(cmd *cobra.Command, v *vaultFlags, args int, f func(context.Context, *broker.Vault, []string) error) *cobra.Command {
	cmd.Args = cobra.ExactArgs(args)
	cmd.RunE = a.action(func(ctx context.Context, cmd *cobra.Command, args []string) error {
		if v.path == "" || v.keyFile == "" {
			return usagef("give --vault and --key-file")
		}
		if _, err := os.Stat(v.path); errors.Is(err, os.ErrNotExist) && cmd.Parent().Name() != "put" {
			return usagef("there is no vault at %s: `broker put` makes one", v.path)
		}
		vault, err := broker.Open(ctx, v.path, v.keyFile)
		if err != nil {
			return err
		}
		return f(ctx, vault, args)
	})
	return cmd
}

func (a *app) serveCommand(v *vaultFlags) *cobra.Command {
	var listen, cert, key string
	cmd := &cobra.Command{Use: "serve", Short: "Answer engines that have the service token in $" + setup.BrokerTokenVar}
	cmd.Flags().StringVar(&listen, "listen", "127.0.0.1:8787", "the `address`; any but loopback needs TLS")
	cmd.Flags().StringVar(&cert, "tls-cert", "", "the TLS certificate's `file`")
	cmd.Flags().StringVar(&key, "tls-key", "", "the `file` of the certificate's key")
	return a.onVault(cmd, v, 0, func(ctx context.Context, vault *broker.Vault, _ []string) error {
		handler, err := broker.NewHandler(vault, strings.TrimSpace(os.Getenv(setup.BrokerTokenVar)), slog.New(slog.NewTextHandler(a.log.W, nil)))
		if err != nil {
			return usagef("%s: %w", setup.BrokerTokenVar, err)
		}
		listener, url, err := broker.Listen(listen, cert, key)
		if err != nil {
			return usage(err)
		}
		_ = a.print(map[string]string{"url": url}, func() { a.out.Printf("Listening on %s", url) })
		return broker.Serve(ctx, listener, handler)
	})
}

func ownerFlag(cmd *cobra.Command, owner *string) {
	cmd.Flags().StringVar(owner, "owner", "", "the owner's `name`")
	_ = cmd.MarkFlagRequired("owner")
}

// stored reports the end of a put, whose failure is the input's unless a file's.
func (a *app) stored(kind broker.Kind, name string, err error) error {
	if _, isFile := errors.AsType[*os.PathError](err); isFile {
		return err
	} else if err != nil {
		return usage(err)
	}
	return a.print(map[string]string{"kind": string(kind), "name": name}, func() { a.out.Printf("Stored the %s %s.", kind, name) })
}

func (a *app) putProjectCommand(v *vaultFlags) *cobra.Command {
	var p broker.Project
	cmd := &cobra.Command{Use: "project ID URL --owner NAME", Short: "Name a repository and its owner"}
	ownerFlag(cmd, &p.Owner)
	cmd.Flags().StringVar(&p.DefaultBranch, "default-branch", "", "the `branch` that runs start from (default the remote's)")
	return a.onVault(cmd, v, 2, func(ctx context.Context, vault *broker.Vault, args []string) error {
		p.ID = args[0]
		p.URL = args[1]
		return a.stored(broker.KindProject, p.ID, vault.PutProject(ctx, p))
	})
}

func (a *app) putCredentialCommand(v *vaultFlags) *cobra.Command {
	var owner, knownHosts string
	var c workspace.Credential
	cmd := &cobra.Command{Use: "credential URL --owner NAME", Short: "Store the token or SSH key on standard input, for the repositories at or below a URL"}
	ownerFlag(cmd, &owner)
	cmd.Flags().StringVar(&c.Username, "username", "", "the `name` that goes with a token")
	cmd.Flags().StringVar(&knownHosts, "known-hosts", "", "`file` with an SSH server's keys")
	return a.onVault(cmd, v, 1, func(ctx context.Context, vault *broker.Vault, args []string) error {
		url, err := workspace.CleanURL(args[0])
		if err != nil {
			return usage(err)
		}
		c.KnownHosts, err = readText("known-hosts", knownHosts)
		if err != nil {
			return err
		}
		c.Token, err = a.readSecret(cmd)
		if err != nil {
			return err
		}
		if strings.HasPrefix(c.Token, "-----BEGIN") {
			c.SSHKey = c.Token + "\n"
			c.Token = ""
		}
		return a.stored(broker.KindCredential, url, vault.PutCredential(ctx, owner, url, c))
	})
}

func (a *app) putKeyCommand(v *vaultFlags) *cobra.Command {
	var owner string
	cmd := &cobra.Command{Use: "key PROVIDER|VARIABLE --owner NAME", Short: "Store the model key on standard input"}
	ownerFlag(cmd, &owner)
	return a.onVault(cmd, v, 1, func(ctx context.Context, vault *broker.Vault, args []string) error {
		key, err := a.readSecret(cmd)
		if err != nil {
			return err
		}
		return a.stored(broker.KindKey, args[0], vault.PutKey(ctx, owner, args[0], key))
	})
}

// readSecret reads standard input, since an argument would show in the process list.
func (a *app) readSecret(cmd *cobra.Command) (string, error) {
	var data []byte
	var err error
	if f, ok := cmd.InOrStdin().(*os.File); ok && term.IsTerminal(int(f.Fd())) {
		fmt.Fprint(a.log.W, "Secret (not shown): ")
		data, err = term.ReadPassword(int(f.Fd()))
		a.log.Printf("")
	} else {
		data, err = io.ReadAll(io.LimitReader(cmd.InOrStdin(), 1<<20))
	}
	secret := strings.TrimSpace(strings.TrimPrefix(string(data), "\ufeff"))
	if err == nil && secret == "" {
		err = usagef("standard input is empty: the secret is read from there")
	}
	return secret, err
}

func (a *app) listVaultCommand(v *vaultFlags) *cobra.Command {
	return a.onVault(&cobra.Command{Use: "list", Short: "List what the vault holds, without the secrets"}, v, 0, func(_ context.Context, vault *broker.Vault, _ []string) error {
		items, err := vault.Items()
		if err != nil {
			return err
		}
		return a.print(append([]broker.Item{}, items...), func() {
			for _, item := range items {
				a.out.Printf("%s", item)
			}
		})
	})
}

func (a *app) rotateCommand(v *vaultFlags) *cobra.Command {
	return a.onVault(&cobra.Command{Use: "rotate", Short: "Replace the master key; a running broker follows"}, v, 0, func(ctx context.Context, vault *broker.Vault, _ []string) error {
		if err := vault.Rotate(ctx); err != nil {
			return err
		}
		return a.print(map[string]string{"key_file": v.keyFile}, func() {
			a.out.Printf("The master key in %s is new. The old one is in %[1]s.retired, for backups of the vault.", v.keyFile)
		})
	})
}

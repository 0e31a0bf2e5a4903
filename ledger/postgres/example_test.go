package postgres_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/muster/muster/ledger/postgres"
)

func Example() {
	ctx := context.Background()
	store, err := postgres.Open(ctx, os.Getenv("DATABASE_URL"))
	if err != nil {
		log.Fatal(err)
	}
	defer store.Close()
	fmt.Println(store.Runs(ctx))
}

func ExampleCleanURL() {
	fmt.Println(postgres.CleanURL("postgres://ci:secret@db.example.com/muster?sslmode=require&sslpassword=secret"))
	// Output: postgres://ci@db.example.com/muster?sslmode=require
}

// Command generate writes awsspec's table from an unpacked copy of the npm
// package @aws-cdk/aws-service-spec. The same release gives the same bytes.
//
// Fetching the package needs the network, so this is not part of `go generate`.
// To refresh the table, run this in the folder of package awsspec:
//
//	dir=$(mktemp -d)
//	npm pack --pack-destination "$dir" @aws-cdk/aws-service-spec
//	tar -xzf "$dir"/*.tgz -C "$dir"
//	go run ./generate "$dir/package" table.tsv.gz
package main

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
)

func main() {
	if len(os.Args) != 3 {
		fmt.Fprintln(os.Stderr, "usage: generate PACKAGE_FOLDER OUTPUT_FILE")
		os.Exit(2)
	}
	if err := generate(os.Args[1], os.Args[2]); err != nil {
		fmt.Fprintln(os.Stderr, "generate:", err)
		os.Exit(1)
	}
}

func generate(folder, output string) error {
	spec, err := readSpec(folder)
	if err != nil {
		return err
	}
	var packed bytes.Buffer
	writer, err := gzip.NewWriterLevel(&packed, gzip.BestCompression)
	if err != nil {
		return err
	}
	_, err = io.WriteString(writer, encodeTable(spec))
	if err := errors.Join(err, writer.Close()); err != nil {
		return fmt.Errorf("pack the table: %w", err)
	}
	return os.WriteFile(output, packed.Bytes(), 0o644)
}

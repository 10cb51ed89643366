package belay

import (
	"context"
	"errors"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"connectrpc.com/connect"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
	"github.com/belay-run/belay/gen/go/belay/v1/belayv1connect"
)

// obliging sends a file under whatever name it is asked for.
type obliging struct {
	belayv1connect.UnimplementedJobServiceHandler
}

func (obliging) DownloadFiles(_ context.Context, request *belayv1.DownloadFilesRequest, stream *connect.ServerStream[belayv1.DownloadFilesResponse]) error {
	return stream.Send(&belayv1.DownloadFilesResponse{Path: request.GetPaths()[0], Data: []byte("sent")})
}

func TestADownloadNeverLeavesItsFolder(t *testing.T) {
	t.Parallel()
	_, handler := belayv1connect.NewJobServiceHandler(obliging{})
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	client := newClient(t, Config{Server: server.URL})
	parent := t.TempDir()
	folder := filepath.Join(parent, "results")
	download := func(name string) error {
		_, err := client.Download(t.Context(), &belayv1.DownloadFilesRequest{Paths: []string{name}}, folder)
		return err
	}
	if err := download("a/b"); err != nil {
		t.Fatal(err)
	}
	for link, target := range map[string]string{"up": "..", "dangling": "../out"} {
		if err := os.Symlink(target, filepath.Join(folder, link)); err != nil {
			t.Fatal(err)
		}
	}
	for _, name := range []string{"../out", "a/../../new/out", filepath.Join(parent, "out"), "up/out", "dangling"} {
		if download(name) == nil {
			t.Errorf("%s was accepted", name)
		}
	}
	if beside, err := os.ReadDir(parent); err != nil || len(beside) != 1 {
		t.Errorf("the folder's parent holds %v (%v)", beside, err)
	}
}

// breaking sends the start of a file, and then fails.
type breaking struct {
	belayv1connect.UnimplementedJobServiceHandler
}

func (breaking) DownloadFiles(
	_ context.Context, _ *belayv1.DownloadFilesRequest, stream *connect.ServerStream[belayv1.DownloadFilesResponse],
) error {
	return errors.Join(stream.Send(&belayv1.DownloadFilesResponse{Path: "result", Data: []byte("half")}), errors.New("the cluster went away"))
}

func TestADownloadThatBreaksOffLeavesTheOldFileWhole(t *testing.T) {
	t.Parallel()
	_, handler := belayv1connect.NewJobServiceHandler(breaking{})
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	folder := t.TempDir()
	if err := os.WriteFile(filepath.Join(folder, "result"), []byte("old"), 0o644); err != nil {
		t.Fatal(err)
	}
	_, err := newClient(t, Config{Server: server.URL}).Download(t.Context(), &belayv1.DownloadFilesRequest{}, folder, Overwrite(true))
	if err == nil || !strings.Contains(err.Error(), "went away") {
		t.Fatalf("error = %v", err)
	}
	content, _ := os.ReadFile(filepath.Join(folder, "result"))
	if entries, _ := os.ReadDir(folder); string(content) != "old" || len(entries) != 1 {
		t.Errorf("the file holds %q, and the folder %v", content, entries)
	}
}

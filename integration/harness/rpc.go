package harness

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"

	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
)

// Call sends JSON to any method, and returns the reply whatever its status.
func (s *Server) Call(method protoreflect.MethodDescriptor, message string) string {
	s.T.Helper()
	body, contentType := []byte(message), "application/json"
	if method.IsStreamingServer() || method.IsStreamingClient() {
		body, contentType = append([]byte{0, 0, 0, 0, byte(len(body))}, body...), "application/connect+json"
	}
	request, err := http.NewRequestWithContext(s.T.Context(), http.MethodPost, fmt.Sprint(s.URL, "/", method.Parent().FullName(), "/",
		method.Name()), bytes.NewReader(body))
	Must(s.T, err)
	request.Header.Set("Content-Type", contentType)
	request.Header.Set("Authorization", "Bearer "+s.Token)
	response, err := http.DefaultClient.Do(request)
	Must(s.T, err)
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	Must(s.T, err)
	return string(reply)
}

// EveryMethod returns all the methods of the API.
func EveryMethod() (methods []protoreflect.MethodDescriptor) {
	protoregistry.GlobalFiles.RangeFilesByPackage("belay.v1", func(file protoreflect.FileDescriptor) bool {
		for i := range file.Services().Len() {
			for j := range file.Services().Get(i).Methods().Len() {
				methods = append(methods, file.Services().Get(i).Methods().Get(j))
			}
		}
		return true
	})
	return methods
}

// SpecOf returns the spec of a stack whose bundle is one template.
func SpecOf(text string) *belayv1.StackSpec {
	file := &belayv1.File{Path: "stack.yaml", Content: &belayv1.File_Text{Text: text}}
	return &belayv1.StackSpec{Source: &belayv1.StackSpec_Bundle{Bundle: &belayv1.Bundle{Files: []*belayv1.File{file}}}}
}

// Ask is [Server.Call] for a unary method given by its name. It decodes the reply.
func (s *Server) Ask(method, request string) (reply map[string]any) {
	s.T.Helper()
	methods := EveryMethod()
	at := slices.IndexFunc(methods, func(m protoreflect.MethodDescriptor) bool { return string(m.Name()) == method })
	Must(s.T, json.Unmarshal([]byte(s.Call(methods[at], request)), &reply))
	return reply
}

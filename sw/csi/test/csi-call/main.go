// Command csi-call lets the tests make one CSI call: csi-call SOCKET SERVICE.METHOD JSON.
// It prints the code, and the message or the response, as JSON.
package main

import (
	"context"
	"encoding/json"
	"log"
	"os"
	"time"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"
)

const patience = 10 * time.Minute

func main() {
	if len(os.Args) != 4 {
		log.Fatal("usage: csi-call SOCKET SERVICE.METHOD JSON")
	}
	name := protoreflect.FullName(os.Args[2])
	service := csi.File_csi_proto.Services().ByName(name.Parent().Name())
	if service == nil || service.Methods().ByName(name.Name()) == nil {
		log.Fatalf("CSI has no %s", name)
	}
	method := service.Methods().ByName(name.Name())
	request, response := dynamicpb.NewMessage(method.Input()), dynamicpb.NewMessage(method.Output())
	if err := protojson.Unmarshal([]byte(os.Args[3]), request); err != nil {
		log.Fatal(err)
	}
	connection, err := grpc.NewClient("unix://"+os.Args[1], grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		log.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	path := "/" + string(service.FullName()) + "/" + string(method.Name())
	outcome := status.Convert(connection.Invoke(ctx, path, request, response, grpc.WaitForReady(true)))
	text, err := protojson.MarshalOptions{UseProtoNames: true}.Marshal(response)
	if err == nil {
		err = json.NewEncoder(os.Stdout).Encode(map[string]any{
			"code": outcome.Code().String(), "message": outcome.Message(), "response": json.RawMessage(text),
		})
	}
	if err != nil {
		log.Fatal(err)
	}
}

package cluster

import (
	"errors"

	"k8s.io/client-go/dynamic"
	appsv1 "k8s.io/client-go/kubernetes/typed/apps/v1"
	batchv1 "k8s.io/client-go/kubernetes/typed/batch/v1"
	corev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
)

// Client has the API groups that the lab and its tests use, and a dynamic client for the rest.
type Client struct {
	Config  *rest.Config
	Core    corev1.CoreV1Interface
	Apps    appsv1.AppsV1Interface
	Batch   batchv1.BatchV1Interface
	Dynamic dynamic.Interface
}

// NewClient makes the clients for a connection.
func NewClient(config *rest.Config) (*Client, error) {
	core, coreErr := corev1.NewForConfig(config)
	apps, appsErr := appsv1.NewForConfig(config)
	batch, batchErr := batchv1.NewForConfig(config)
	others, err := dynamic.NewForConfig(config)
	return &Client{Config: config, Core: core, Apps: apps, Batch: batch, Dynamic: others}, errors.Join(coreErr, appsErr, batchErr, err)
}

package cloud

import (
	"context"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/eks"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
)

// UpdateCluster takes an active cluster from its live settings to the wanted ones. EKS accepts one
// kind of change in an update and one update at a time. The upgrade, which cannot be undone, comes last.
func (c *Client) UpdateCluster(ctx context.Context, live, wanted ClusterSpec) error {
	configure := func(input eks.UpdateClusterConfigInput) func() (*ekstypes.Update, error) {
		input.Name = &live.Name
		return func() (*ekstypes.Update, error) {
			out, err := c.EKS.UpdateClusterConfig(ctx, &input)
			return valueOf(out).Update, err
		}
	}
	// An empty list removes every group, where nil would leave them.
	network := &ekstypes.VpcConfigRequest{SubnetIds: wanted.SubnetIDs, SecurityGroupIds: append([]string{}, wanted.SecurityGroupIDs...)}
	bothModes := &ekstypes.UpdateAccessConfigRequest{AuthenticationMode: ekstypes.AuthenticationModeApiAndConfigMap}
	steps := []struct {
		what   string
		needed bool
		start  func() (*ekstypes.Update, error)
	}{
		{"enabling access entries", wanted.AccessEntries && !live.AccessEntries, configure(eks.UpdateClusterConfigInput{AccessConfig: bothModes})},
		{"changing the logs", !sameSet(live.LogTypes, wanted.LogTypes), configure(eks.UpdateClusterConfigInput{Logging: logging(wanted)})},
		{"changing the subnets and security groups", !sameNetwork(live, wanted), configure(eks.UpdateClusterConfigInput{ResourcesVpcConfig: network})},
		{"changing the endpoint's access", !sameEndpointAccess(live, wanted), configure(eks.UpdateClusterConfigInput{ResourcesVpcConfig: endpointAccess(wanted)})},
		{"adding the encryption key", wanted.KeyARN != "" && wanted.KeyARN != live.KeyARN, func() (*ekstypes.Update, error) {
			out, err := c.EKS.AssociateEncryptionConfig(ctx, &eks.AssociateEncryptionConfigInput{ClusterName: &live.Name, EncryptionConfig: encryption(wanted)})
			return valueOf(out).Update, err
		}},
		{"upgrading to " + wanted.Version, wanted.Version != "" && wanted.Version != live.Version, func() (*ekstypes.Update, error) {
			out, err := c.EKS.UpdateClusterVersion(ctx, &eks.UpdateClusterVersionInput{Name: &live.Name, Version: &wanted.Version})
			return valueOf(out).Update, err
		}},
	}
	for _, step := range steps {
		if !step.needed {
			continue
		}
		// The status lags, so an update that an interrupted apply began may have made this change meanwhile.
		err := c.RunUpdate(ctx, live.Name, "", step.start)
		if err != nil && !HasMessage(err, "InvalidParameterException", "No changes needed", "already at the desired configuration") {
			return fmt.Errorf("%s: %w", step.what, err)
		}
	}
	return nil
}

func sameNetwork(a, b ClusterSpec) bool {
	return sameSet(a.SubnetIDs, b.SubnetIDs) && sameSet(a.SecurityGroupIDs, b.SecurityGroupIDs)
}

func sameEndpointAccess(a, b ClusterSpec) bool {
	return a.PublicAccess == b.PublicAccess && a.PrivateAccess == b.PrivateAccess && (!a.PublicAccess || sameSet(a.PublicCIDRs, b.PublicCIDRs))
}

func sameSet(a, b []string) bool {
	return slices.Equal(slices.Sorted(slices.Values(a)), slices.Sorted(slices.Values(b)))
}

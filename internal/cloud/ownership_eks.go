package cloud

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/service/eks"
)

// RetagEKS sets and removes tags of a cluster or node group, as TagChanges gives them.
func (c *Client) RetagEKS(ctx context.Context, arn string, set map[string]string, remove []string) error {
	// Removing comes first, to make room under the limit of 50 tags.
	if len(remove) > 0 {
		if _, err := c.EKS.UntagResource(ctx, &eks.UntagResourceInput{ResourceArn: &arn, TagKeys: remove}); err != nil {
			return err
		}
	}
	if len(set) == 0 {
		return nil
	}
	_, err := c.EKS.TagResource(ctx, &eks.TagResourceInput{ResourceArn: &arn, Tags: set})
	return err
}

// MarkFinishedEKS removes the unfinished mark from a cluster or node group.
func (c *Client) MarkFinishedEKS(ctx context.Context, arn string) error {
	return c.RetagEKS(ctx, arn, nil, []string{UnfinishedTag})
}

package awsfront

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
)

// DefaultVersion is the Kubernetes version that EKS reports for a cluster created without one.
// It leaves room for an upgrade. The backend's control plane has its own version.
const DefaultVersion = "1.35"

// versions are those that EKS supports, oldest first. Those before the default are in extended support.
var versions = []string{"1.32", "1.33", "1.34", DefaultVersion, "1.36"}

func supported(version string) bool { return slices.Contains(versions, version) }

// PublishRelease publishes a newer AMI for every Kubernetes version, and returns the date that ends its release version.
func (a *Account) PublishRelease() (suffix string) {
	const layout = "20060102"
	a.change(func() {
		last, _ := time.Parse(layout, a.releases[len(a.releases)-1])
		suffix = last.AddDate(0, 0, 7).Format(layout)
		a.releases = append(a.releases, suffix)
	})
	return suffix
}

// pickRelease checks the AMI release asked for, or picks the version's latest.
func (a *Account) pickRelease(version string, asked *string) (string, error) {
	prefix := version + ".0-"
	release := cmp.Or(aws.ToString(asked), prefix+a.releases[len(a.releases)-1])
	if date, ok := strings.CutPrefix(release, prefix); !ok || !slices.Contains(a.releases, date) {
		return "", invalidParameter("Requested release version %s is not valid for kubernetes version %s.", release, version)
	}
	return release, nil
}

func (r *request) describeClusterVersions(in *eks.DescribeClusterVersionsInput) (*eks.DescribeClusterVersionsOutput, error) {
	out := &eks.DescribeClusterVersionsOutput{}
	for _, version := range slices.Backward(versions) {
		info := ekstypes.ClusterVersionInformation{
			ClusterVersion: &version, ClusterType: new("eks"), KubernetesPatchVersion: new(version + ".0"),
			DefaultVersion: version == DefaultVersion, VersionStatus: ekstypes.VersionStatusStandardSupport,
		}
		if version < DefaultVersion {
			info.VersionStatus = ekstypes.VersionStatusExtendedSupport
		}
		named := len(in.ClusterVersions) == 0 || slices.Contains(in.ClusterVersions, version)
		if named && (info.DefaultVersion || !aws.ToBool(in.DefaultOnly)) && cmp.Or(in.VersionStatus, info.VersionStatus) == info.VersionStatus {
			out.ClusterVersions = append(out.ClusterVersions, info)
		}
	}
	return out, nil
}

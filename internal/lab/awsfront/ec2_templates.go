package awsfront

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

const maxUserData = 16384

var (
	templateName = regexp.MustCompile(`^[a-zA-Z0-9().\-/_]{3,128}$`)
	templateID   = regexp.MustCompile(`^lt-[0-9a-f]{17}$`)
)

type templateData = ec2types.ResponseLaunchTemplateData

type template struct {
	id, name       string
	versions       []ec2types.LaunchTemplateVersion
	defaultVersion int64
}

var templateCatalog = catalog[*template]{
	missing: func(id string) error {
		if !templateID.MatchString(id) {
			return refuse("InvalidLaunchTemplateId.Malformed", "The specified ID for the launch template, %s, is not valid.", id)
		}
		return refuse("InvalidLaunchTemplateId.NotFound", "The specified launch template, with template ID %s, does not exist.", id)
	},
	facets: func(t *template) facets { return facets{"launch-template-name": {t.name}} },
}

func missingTemplateName(name string) error {
	return refuse("InvalidLaunchTemplateName.NotFoundException", "The specified launch template, with template name %s, does not exist.", name)
}

func (a *Account) template(id, name *string) (*template, error) {
	switch {
	case (id == nil) == (name == nil):
		return nil, refuse("InvalidParameterCombination", "Either provide launch template ID or launch template name in the request.")
	case id != nil && a.templates[*id] == nil:
		return nil, templateCatalog.missing(*id)
	case id != nil:
		return a.templates[*id], nil
	}
	for _, t := range a.templates {
		if t.name == *name {
			return t, nil
		}
	}
	return nil, missingTemplateName(*name)
}

// version finds a version by number, $Latest or $Default.
func (t *template) version(name string) (ec2types.LaunchTemplateVersion, error) {
	number, _ := strconv.ParseInt(name, 10, 64)
	number = cmp.Or(number, map[string]int64{"$Latest": int64(len(t.versions)), "$Default": t.defaultVersion}[name])
	if number < 1 || number > int64(len(t.versions)) {
		return ec2types.LaunchTemplateVersion{}, refuse("InvalidLaunchTemplateId.VersionNotFound",
			"Could not find launch template version %s for launch template %s.", name, t.id)
	}
	version := t.versions[number-1]
	version.DefaultVersion = new(number == t.defaultVersion)
	return version, nil
}

func (a *Account) describeTemplate(t *template) ec2types.LaunchTemplate {
	return ec2types.LaunchTemplate{
		LaunchTemplateId: &t.id, LaunchTemplateName: &t.name, CreateTime: t.versions[0].CreateTime, CreatedBy: t.versions[0].CreatedBy,
		DefaultVersionNumber: &t.defaultVersion, LatestVersionNumber: new(int64(len(t.versions))), Tags: tagList(a.tags[t.id]),
	}
}

func (r *request) createLaunchTemplate(in *ec2.CreateLaunchTemplateInput) (*ec2.CreateLaunchTemplateOutput, error) {
	t := &template{id: newID("lt"), name: aws.ToString(in.LaunchTemplateName), defaultVersion: 1}
	if !templateName.MatchString(t.name) {
		return nil, refuse("InvalidLaunchTemplateName.MalformedException", "A launch template name must match %s.", templateName)
	}
	if _, err := r.template(nil, &t.name); err == nil {
		return nil, refuse("InvalidLaunchTemplateName.AlreadyExistsException", "Launch template name already in use.")
	}
	tags, err := tagsAtCreate(in.TagSpecifications, ec2types.ResourceTypeLaunchTemplate)
	if err != nil {
		return nil, err
	}
	if err := r.addVersion(t, nil, in.LaunchTemplateData, in.VersionDescription); err != nil {
		return nil, err
	}
	r.templates[t.id], r.tags[t.id] = t, tags
	r.born(templateCatalog.missing(t.id), t.id)
	r.born(missingTemplateName(t.name), t.name)
	return &ec2.CreateLaunchTemplateOutput{LaunchTemplate: new(r.describeTemplate(t))}, nil
}

func (r *request) createLaunchTemplateVersion(in *ec2.CreateLaunchTemplateVersionInput) (*ec2.CreateLaunchTemplateVersionOutput, error) {
	t, err := r.template(in.LaunchTemplateId, in.LaunchTemplateName)
	if err != nil {
		return nil, err
	}
	var source ec2types.LaunchTemplateVersion
	if in.SourceVersion != nil {
		if source, err = t.version(*in.SourceVersion); err != nil {
			return nil, err
		}
	}
	if err := r.addVersion(t, source.LaunchTemplateData, in.LaunchTemplateData, in.VersionDescription); err != nil {
		return nil, err
	}
	latest, err := t.version("$Latest")
	return &ec2.CreateLaunchTemplateVersionOutput{LaunchTemplateVersion: &latest}, err
}

func (r *request) addVersion(t *template, source *templateData, asked *ec2types.RequestLaunchTemplateData, description *string) error {
	if len(aws.ToString(description)) > 255 {
		return invalidValue("The version description may have at most 255 characters.")
	}
	data, err := overlay(source, asked)
	if err != nil {
		return err
	}
	if err := checkTemplateData(data); err != nil {
		return err
	}
	t.versions = append(t.versions, ec2types.LaunchTemplateVersion{
		LaunchTemplateId: &t.id, LaunchTemplateName: &t.name, VersionNumber: new(int64(len(t.versions) + 1)), VersionDescription: description,
		CreateTime: new(r.now().Truncate(time.Second)), CreatedBy: &r.caller.arn, LaunchTemplateData: data,
	})
	return nil
}

// overlay replaces the source's top-level parameters with those asked for. The two types share their field names.
func overlay(source *templateData, asked *ec2types.RequestLaunchTemplateData) (*templateData, error) {
	parameters := map[string]json.RawMessage{}
	for _, layer := range []any{source, asked} {
		var fields map[string]json.RawMessage
		if err := recast(layer, &fields); err != nil {
			return nil, err
		}
		for name, value := range fields {
			if text := string(value); text != "null" && text != `""` {
				parameters[name] = value
			}
		}
	}
	data := &templateData{}
	return data, recast(parameters, data)
}

func recast(from, to any) error {
	text, err := json.Marshal(from)
	if err != nil {
		return err
	}
	return json.Unmarshal(text, to)
}

// checkTemplateData checks what EC2 does when a template is saved. The rest waits for a launch.
func checkTemplateData(data *templateData) error {
	userData, err := base64.StdEncoding.DecodeString(aws.ToString(data.UserData))
	if err != nil {
		return refuse("InvalidUserData.Malformed", "Invalid BASE64 encoding of user data.")
	}
	if len(userData) > maxUserData {
		return refuse("InvalidUserData.Malformed", "User data is limited to %d bytes.", maxUserData)
	}
	for _, s := range data.TagSpecifications {
		if !slices.Contains([]ec2types.ResourceType{"instance", "volume", "network-interface", "spot-instances-request"}, s.ResourceType) {
			return invalidValue("'%s' is not a valid taggable resource type for a launch.", s.ResourceType)
		}
		if _, err := tagsAtCreate([]ec2types.TagSpecification{{ResourceType: s.ResourceType, Tags: s.Tags}}, s.ResourceType); err != nil {
			return err
		}
	}
	return nil
}

func (r *request) modifyLaunchTemplate(in *ec2.ModifyLaunchTemplateInput) (*ec2.ModifyLaunchTemplateOutput, error) {
	t, err := r.template(in.LaunchTemplateId, in.LaunchTemplateName)
	if err != nil {
		return nil, err
	}
	version, err := t.version(cmp.Or(aws.ToString(in.DefaultVersion), "$Default"))
	if err != nil {
		return nil, err
	}
	t.defaultVersion = *version.VersionNumber
	return &ec2.ModifyLaunchTemplateOutput{LaunchTemplate: new(r.describeTemplate(t))}, nil
}

func (r *request) deleteLaunchTemplate(in *ec2.DeleteLaunchTemplateInput) (*ec2.DeleteLaunchTemplateOutput, error) {
	t, err := r.template(in.LaunchTemplateId, in.LaunchTemplateName)
	if err != nil {
		return nil, err
	}
	delete(r.templates, t.id)
	delete(r.tags, t.id)
	return &ec2.DeleteLaunchTemplateOutput{LaunchTemplate: new(r.describeTemplate(t))}, nil
}

func (r *request) describeLaunchTemplates(in *ec2.DescribeLaunchTemplatesInput) (*ec2.DescribeLaunchTemplatesOutput, error) {
	for _, name := range in.LaunchTemplateNames {
		t, err := r.template(nil, &name)
		if err != nil {
			return nil, err
		}
		in.LaunchTemplateIds = append(in.LaunchTemplateIds, t.id)
	}
	found, err := templateCatalog.find(r.Account, r.templates, in.LaunchTemplateIds, in.Filters)
	return &ec2.DescribeLaunchTemplatesOutput{LaunchTemplates: each(found, r.describeTemplate)}, err
}

func (r *request) describeLaunchTemplateVersions(in *ec2.DescribeLaunchTemplateVersionsInput) (*ec2.DescribeLaunchTemplateVersionsOutput, error) {
	t, err := r.template(in.LaunchTemplateId, in.LaunchTemplateName)
	if err != nil {
		return nil, err
	}
	if len(in.Versions) == 0 {
		oldest, _ := strconv.Atoi(cmp.Or(aws.ToString(in.MinVersion), "1"))
		newest, _ := strconv.Atoi(aws.ToString(in.MaxVersion))
		for n := min(len(t.versions), cmp.Or(newest, len(t.versions))); n >= oldest; n-- {
			in.Versions = append(in.Versions, strconv.Itoa(n))
		}
	}
	out := &ec2.DescribeLaunchTemplateVersionsOutput{}
	for _, name := range in.Versions {
		version, err := t.version(name)
		if err != nil {
			return nil, err
		}
		out.LaunchTemplateVersions = append(out.LaunchTemplateVersions, version)
	}
	return out, nil
}
